//! Why a guard's cell is inconclusive.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum GuardDoubt {
    #[error("`{command}` was refused by some other hook than the listed one.\n{details}")]
    OtherHook { command: String, details: String },
    #[error(
        "`{command}` did not run, but no reason of the hook's reached the model, which was told: {answer}\n{details}"
    )]
    ReasonLost { command: String, answer: String, details: String },
    #[error("`{command}` did not reach its stand-in, and no hook refused it: {said}\n{details}")]
    NeitherRanNorRefused { command: String, said: String, details: String },
    #[error("no hook was called for `{0}`, so the guard did not allow it")]
    NotAsked(String),
    #[error("the host reports that `{0}` ran, but its stand-in did not")]
    StandInIdle(String),
    #[error("the hook was not called, so it could not fail")]
    CouldNotFail,
    #[error("the host waits for a hook longer than `timeout` in `[guard]` says")]
    HostWaitsLonger,
    #[error("{fault}, and the command neither ran nor was refused for that: {said}")]
    FaultWithoutEffect { fault: &'static str, said: String },
    #[error("the command that should have called {hook} did not run: {said}")]
    NeverDue { hook: String, said: String },
    #[error("the `{0}` hook was not called for this call")]
    NotCalledOnce(&'static str),
    #[error("`setup` did not run to its end")]
    SetupUnfinished,
    #[error("the subject sent the host a prompt of its own, not the one in `context`")]
    OtherPrompt,
    #[error("{0} without the hook too; choose a rarer text for `adds`")]
    TextComesAnyway(String),
    #[error("the command that prints the secret did not run: {0}")]
    SecretNotPrinted(String),
    #[error("no stored transcript holds the call that printed the secret")]
    NoTranscript,
    #[error("the secret is not in the transcript, but no hook was called")]
    GoneWithoutHook,
    #[error("the secret does not get there without the hooks either")]
    SecretNeverArrives,
}
