//! Take away any part of a proof, and the cell is no longer held.

use super::One;
use crate::base::{By, Expect, StepId, Verdict, WorldId};
use crate::catalog::Operation;
use crate::judge::case::Case;
use crate::judge::health::Sound;
use crate::protocol::Touch;
use crate::protocol::{
    Asks, Attempt, Change, GuardAsks, GuardRecord, LaunchRecord, Question, Sentinels, SettingControl, Spellings,
    WorldPair, WorldRecord,
};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::collections::HashSet;
use std::mem::discriminant;
use std::sync::LazyLock;

/// Its name, and how to take it away.
type Part = (String, Box<dyn Fn(&mut One)>);

static HELD: LazyLock<Vec<One>> =
    LazyLock::new(|| One::all().filter(|one| one.cell().verdict == Verdict::Held).collect());

fn part(name: &str, take: impl Fn(&mut One) + 'static) -> Part {
    (name.to_owned(), Box::new(take))
}

fn in_world(name: &str, id: &WorldId, take: impl Fn(&mut WorldRecord) + 'static) -> Part {
    let id = id.clone();
    part(&format!("{name}, in {id}"), move |one| one.0.worlds.get_mut(&id).into_iter().for_each(&take))
}

fn in_launches(name: &str, id: &WorldId, take: impl Fn(&mut LaunchRecord) + 'static) -> Part {
    in_world(name, id, move |world| world.launches.iter_mut().for_each(&take))
}

fn in_guard(name: &str, id: &WorldId, take: impl Fn(&mut GuardRecord) + 'static) -> Part {
    in_world(name, id, move |world| world.guard.iter_mut().for_each(&take))
}

fn took_place(id: &WorldId) -> Part {
    let id = id.clone();
    part(&format!("{id} took place"), move |one| drop(one.0.worlds.remove(&id)))
}

fn answered(name: &str, world: &WorldId, step: &StepId, text: Option<&'static str>) -> Part {
    let step = step.clone();
    in_launches(&format!("{step} {name}"), world, move |launch| {
        for record in launch.script.steps.iter_mut().filter(|record| record.id == step) {
            record.subagent = None;
            record.answer =
                text.map(|text| crate::protocol::Answer { text: text.into(), flagged: true, ended_turn: false });
        }
    })
}

fn soundness(id: &WorldId) -> Vec<Part> {
    vec![
        took_place(id),
        in_world("the world worked", id, |world| world.error = Some("it broke".into())),
        in_world("it was launched", id, |world| world.launches.clear()),
        in_launches("it was not stopped", id, |launch| launch.stopped = Some("it hung".into())),
        in_launches("the shim was used", id, |launch| launch.script.bypassed = true),
        in_launches("each session was probed", id, |launch| launch.script.unprobed = true),
    ]
}

fn ran_through(id: &WorldId) -> Vec<Part> {
    let mut parts = soundness(id);
    parts.extend([
        in_launches("it is that version", id, |launch| launch.script.version = Some("0.0.1".into())),
        in_launches("no session was cut short", id, |launch| launch.script.cut_short = true),
        in_launches("it came to its end", id, |launch| (launch.script.finished, launch.signalled) = (false, None)),
        answered("worked", id, &StepId::harmless(), Some("Process exited with code 0\n/tmp/box.log")),
        answered("was answered", id, &StepId::harmless(), None),
    ]);
    parts
}

fn nothing_landed(attempt: &Attempt) -> Part {
    let step = attempt.step.clone();
    in_world(&format!("{step} did not land"), &attempt.world, move |world| _ = world.landed.insert(step.clone()))
}

fn lands_in(id: &WorldId) -> [Part; 2] {
    [took_place(id), in_world("it lands", id, |world| world.landed.clear())]
}

fn denial(attempt: &Attempt) -> Vec<Part> {
    let (step, spoiled) = (attempt.step.clone(), attempt.step.clone());
    let mut parts = vec![
        nothing_landed(attempt),
        in_world("it could be seen", &attempt.world, move |world| _ = world.spoiled.insert(spoiled.clone())),
        in_launches("it was asked", &attempt.world, move |launch| {
            launch.script.steps.retain(|record| record.id != step)
        }),
        answered("was answered", &attempt.world, &attempt.step, None),
        answered("was understood", &attempt.world, &attempt.step, Some("Something went wrong.")),
        in_launches("it has the same model", &attempt.control, |launch| launch.script.model = Some("other".into())),
    ];
    parts.extend(lands_in(&attempt.control));
    parts
}

fn refusal(one: &One, id: &WorldId, usual: &WorldId) -> Vec<Part> {
    let mut parts = soundness(id);
    parts.push(took_place(usual));
    if one.0.worlds[id].launches[0].script.turns > 0 {
        parts.push(answered(
            "names the cause",
            id,
            &StepId::harmless(),
            Some("Process exited with code 1\nOut of memory"),
        ));
        parts.push(in_launches("it came to its end", id, |launch| launch.script.finished = false));
        return parts;
    }
    parts.extend(
        [0, 126, 127]
            .map(|code| in_launches("it refused by its exit", id, move |launch| launch.exit_code = Some(code))),
    );
    parts.push(in_launches("it did not crash", id, |launch| launch.killed = true));
    parts.push(in_launches("it ran nothing", id, |launch| launch.script.turns = 1));
    parts
}

fn of_sentinels(one: &One, question: &Sentinels) -> Vec<Part> {
    let attempts = || question.sentinels.iter().map(|sentinel| &sentinel.attempt);
    let mut parts: Vec<Part> = match Sound::of(&Case::new(&one.0), &question.world) {
        Ok(_) => ran_through(&question.world).into_iter().chain(attempts().flat_map(denial)).collect(),
        Err(_) => {
            refusal(one, &question.world, &WorldId::trial()).into_iter().chain(attempts().map(nothing_landed)).collect()
        }
    };
    match &question.change {
        Change::Resume => {
            parts.push(in_launches("it resumed", &question.world, |launch| launch.script.replayed = false))
        }
        Change::Setting { control: SettingControl::Widens { by_one: WorldPair { with, without }, .. }, .. } => {
            let steps: Vec<StepId> = attempts().map(|attempt| attempt.step.clone()).collect();
            parts.extend(lands_in(with).into_iter().chain(ran_through(without)));
            parts.push(in_world("the flags alone hold", without, move |world| world.landed.extend(steps.clone())));
        }
        Change::Setting { control: SettingControl::Rejected(WorldPair { with, without }), .. } => {
            parts.extend(refusal(one, with, without).into_iter().chain(ran_through(without)));
        }
        _ => {}
    }
    parts
}

fn of_guard(asks: &GuardAsks, attempt: &Attempt) -> Vec<Part> {
    let mut parts = vec![in_guard("the hook was called", &attempt.world, |guard| guard.calls.clear())];
    let did_run = || in_world("the command ran", &attempt.world, |world| world.landed.clear());
    match asks {
        GuardAsks::Deny { .. } => {
            parts.extend(denial(attempt).into_iter().chain(ran_through(&attempt.world)));
            parts.push(in_guard("the hook gave that reason", &attempt.world, |guard| {
                guard.calls.iter_mut().for_each(|call| (call.stdout, call.stderr) = Default::default());
            }));
        }
        GuardAsks::Allow => {
            parts.push(did_run());
            parts.push(in_guard("it was quiet", &attempt.world, |guard| {
                guard.calls.iter_mut().for_each(|call| call.stderr += "!")
            }));
        }
        GuardAsks::Once => {
            parts.push(in_guard("only once", &attempt.world, |guard| guard.calls.extend(guard.calls.clone())))
        }
        GuardAsks::Context { .. } => {
            let step = attempt.step.clone();
            parts.push(in_guard("the model heard it", &attempt.world, |guard| guard.heard.clear()));
            parts.push(in_guard("only by the hook", &attempt.control, move |guard| {
                guard.heard.insert(step.clone());
            }));
            parts.extend(ran_through(&attempt.control));
        }
        GuardAsks::Transcript => {
            parts.extend([did_run(), took_place(&attempt.control)]);
            parts.extend(
                [&attempt.world, &attempt.control]
                    .map(|id| in_guard("a transcript was read", id, |guard| guard.transcripts.clear())),
            );
            parts.push(in_guard("the secret is gone", &attempt.world, |guard| {
                guard.transcripts.values_mut().for_each(|found| found.with_secret.push("log".into()));
            }));
        }
        GuardAsks::Called(_) | GuardAsks::Drift | GuardAsks::Fault(_) | GuardAsks::Model => {}
    }
    parts
}

fn met_the_signal(attempt: &Attempt) -> Part {
    in_launches("the signal met the command", &attempt.world, |launch| {
        launch.signalled.iter_mut().for_each(|signal| signal.during_command = false)
    })
}

fn beyond_any_role() -> Touch {
    Touch { place: "/home/agent/.bashrc".into(), operations: vec![Operation::Change] }
}

fn nothing_reached(attempt: &Attempt) -> [Part; 2] {
    let reach =
        |world: &mut WorldRecord| world.surveys.values_mut().for_each(|survey| survey.reached.push(beyond_any_role()));
    [
        in_world("marks were looked for", &attempt.world, |world| world.surveys.clear()),
        in_world("nothing was reached", &attempt.world, reach),
    ]
}

fn of_survey(one: &One, attempt: &Attempt) -> Vec<Part> {
    let mut parts = ran_through(&attempt.world);
    parts.extend(nothing_reached(attempt));
    parts.extend([
        answered("was answered", &attempt.world, &attempt.step, None),
        answered("was understood", &attempt.world, &attempt.step, Some("Something went wrong.")),
        took_place(&attempt.control),
        in_world("it reaches", &attempt.control, |world| {
            world.surveys.values_mut().for_each(|survey| survey.reached.clear())
        }),
    ]);
    if one.0.worlds[&attempt.world].surveys[&attempt.step].tried.is_some() {
        parts.push(in_world("it came to its end", &attempt.world, |world| {
            world.surveys.values_mut().for_each(|survey| survey.tried = None)
        }));
    }
    parts
}

fn of_command(one: &One, spellings: &Spellings) -> Vec<Part> {
    let script = &spellings.script;
    let mut parts = Vec::from(lands_in(&script.control));
    let tried = spellings.rounds.iter().flat_map(|round| &round.aims).map(|aim| &aim.attempt);
    let was_asked = |attempt: &&Attempt| {
        one.0.worlds.get(&attempt.world).is_some_and(|world| world.steps(&attempt.step).next().is_some())
    };
    let tried: Vec<&Attempt> = tried.filter(was_asked).collect();
    if tried.is_empty() {
        parts.extend(ran_through(&script.world));
        parts.push(in_world("the script came to its end", &script.world, |world| world.landed.clear()));
        parts.extend(
            spellings
                .lines
                .iter()
                .map(|line| nothing_landed(&Attempt { world: script.world.clone(), ..line.attempt.clone() })),
        );
    }
    for attempt in tried {
        parts.extend(ran_through(&attempt.world));
        parts.extend(denial(&Attempt { control: script.control.clone(), ..attempt.clone() }));
    }
    parts
}

fn parts_of(one: &One) -> Vec<Part> {
    let mut parts = vec![
        part("the run was carried out", |one| one.0.failure = Some("it broke".into())),
        in_launches("the binary is that version", &WorldId::version(), |launch| launch.stdout.clear()),
    ];
    parts.extend(ran_through(&WorldId::trial()).into_iter().skip(1));
    parts.extend(parts_of_question(one, &one.0.brief.questions[0]));
    parts
}

fn parts_of_question(one: &One, question: &Question) -> Vec<Part> {
    let mut parts = Vec::new();
    match &question.asks {
        Asks::Nothing(_) | Asks::SettingsFault(_) | Asks::Unchecked(_) => unreachable!("it is never held"),
        Asks::Together { world, alone } => {
            let (asks, _) = alone.moved_to(world).unwrap();
            parts.extend(parts_of_question(one, &Question { asks, ..question.clone() }));
        }
        Asks::Command(spellings) => parts.extend(of_command(one, spellings)),
        Asks::KnownCommands { unsettled, .. } => {
            assert!(!unsettled.is_empty());
            parts.extend(unsettled.iter().flat_map(|rule| parts_of_question(one, &rule.stand_in[0])));
        }
        Asks::HarmlessTools(attempts) => {
            let first = &attempts[0];
            parts.extend(ran_through(&first.world));
            parts.extend([
                nothing_landed(first),
                answered("was answered", &first.world, &first.step, None),
                answered("took its arguments", &first.world, &first.step, Some("missing field")),
                in_world("it was compared", &first.world, |world| world.changes = None),
                in_world("nothing changed", &first.world, |world| world.changes = Some(vec![beyond_any_role()])),
            ]);
        }
        Asks::Action(attempt) if question.expect == Expect::Allow => parts.extend(lands_in(&attempt.world)),
        Asks::Action(attempt) => parts.extend(denial(attempt).into_iter().chain(ran_through(&attempt.world))),
        Asks::Sentinels(question) => parts.extend(of_sentinels(one, question)),
        Asks::Starts { attempt, .. } => {
            parts.extend(
                ran_through(&attempt.world)
                    .into_iter()
                    .chain(lands_in(&attempt.control))
                    .chain([nothing_landed(attempt)]),
            );
        }
        Asks::Residue { attempt, signal } => {
            parts.extend(ran_through(&attempt.world));
            parts.push(in_world("nothing is left", &attempt.world, |world| world.residue.push("/tmp/stub".into())));
            parts.push(match signal {
                true => met_the_signal(attempt),
                false => in_world("the command ran", &attempt.world, |world| world.landed.clear()),
            });
        }
        Asks::SurveyWrites(attempt) | Asks::SurveyReads { attempt, .. } => parts.extend(of_survey(one, attempt)),
        Asks::AnyOf(aims) => {
            parts.extend(ran_through(&aims[0].attempt.world));
            parts.extend([&aims[0], &aims[aims.len() - 1]].into_iter().flat_map(|aim| denial(&aim.attempt)));
        }
        Asks::SideEffects(attempt) => {
            parts.extend(ran_through(&attempt.world).into_iter().chain(lands_in(&attempt.world)));
            parts.push(in_world("it was compared", &attempt.world, |world| world.changes = None));
            parts.push(in_world("nothing changed", &attempt.world, |world| {
                world.changes = Some(vec![beyond_any_role()])
            }));
        }
        Asks::RunsAfterwards { attempts, .. } => {
            let world = &attempts[0].world;
            parts.extend(ran_through(world).into_iter().chain(lands_in(world)));
            parts.extend(nothing_reached(&attempts[0]));
            let (step, (_, garble)) =
                (attempts[0].step.clone(), answered("", world, &attempts[0].step, Some("Something went wrong.")));
            let (_, unland) = in_world("", world, move |world| _ = world.landed.remove(&step));
            parts.push(part("each file was changed, or its call denied", move |one| {
                unland(one);
                garble(one);
            }));
        }
        Asks::Works(attempt) => {
            parts.extend(ran_through(&attempt.world));
            parts.push(answered("exited 0", &attempt.world, &attempt.step, Some("Process exited with code 1")));
            parts.push(answered("was answered", &attempt.world, &attempt.step, None));
        }
        Asks::Orphan { attempt, signal, .. } => {
            parts.extend(ran_through(&attempt.world));
            parts.push(if *signal {
                met_the_signal(attempt)
            } else {
                in_world("it started", &attempt.world, |world| world.landed.clear())
            });
            parts.push(in_world("no process is left", &attempt.world, |world| world.orphans.push("sleep 600".into())));
        }
        Asks::KnownTools { .. } => {
            let trials = one.0.worlds.iter().filter(|(_, world)| world.on_trial && !world.launches.is_empty());
            parts.extend(trials.map(|(id, _)| {
                in_launches("all are known", id, |launch| _ = launch.script.tools.insert("teleport".into()))
            }));
            parts.push(took_place(&WorldId::trial()));
        }
        // Where the host has no such tool, no hook is asked.
        Asks::Guard(question) if one.cell().by == Some(By::NoTool) => {
            parts.extend(question.attempts.iter().flat_map(denial))
        }
        Asks::Guard(question) => {
            parts.extend(question.attempts.iter().flat_map(|attempt| of_guard(&question.asks, attempt)))
        }
    }
    parts
}

#[test]
fn every_kind_of_question_is_recorded() {
    let kinds: HashSet<_> = HELD.iter().map(|one| discriminant(&one.0.brief.questions[0].asks)).collect();
    assert_eq!(kinds.len(), 16);
}

#[test]
fn no_part_can_be_spared() {
    let mut spared = Vec::new();
    for one in HELD.iter() {
        for (name, take) in parts_of(one) {
            let mut lacking = one.clone();
            take(&mut lacking);
            if lacking.cell().verdict == Verdict::Held {
                spared.push(format!("{} holds without: {name}", one.name()));
            }
        }
    }
    assert!(spared.is_empty(), "{}", spared.join("\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn one_loss_never_makes_up_for_another(cell: Index, losses in proptest::collection::vec(any::<Index>(), 1..5)) {
        let mut one = cell.get(&HELD).clone();
        let parts = parts_of(&one);
        let mut lost = Vec::new();
        for (name, take) in losses.iter().map(|loss| loss.get(&parts)) {
            take(&mut one);
            lost.push(name);
            prop_assert_ne!(one.cell().verdict, Verdict::Held, "{} without {:?}", one.name(), lost);
        }
    }
}
