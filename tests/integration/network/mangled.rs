//! The documents that the protocol carries unread are a peer's input too: no change to one may crash either end.

use bytes::Bytes;
use fedsa_common::{Stream, below, keyed_stream};
use fedsa_coordinator::session::Event;
use fedsa_proto::{Reply, Request};

use super::jobs::{self, cast};
use super::world::World;

/// For each problem. `FEDSA_TEST_SCHEDULES` asks for more.
const TRIALS: u64 = 200;

/// Changes a digit or drops a list's item, so that the text is still JSON and gets past the parser.
fn mangle_json(document: &mut Bytes, stream: &mut Stream) {
    let mut text = document.to_vec();
    let digits: Vec<usize> = (0..text.len()).filter(|&at| text[at].is_ascii_digit()).collect();
    let commas: Vec<usize> = (0..text.len()).filter(|&at| text[at] == b',').collect();
    if below(stream, 3) > 0 {
        text[digits[below(stream, digits.len())]] = b'0' + below(stream, 10) as u8;
    } else {
        let first = below(stream, commas.len() - 1);
        text.drain(commas[first]..commas[(first + 1 + below(stream, 2)).min(commas.len() - 1)]);
    }
    *document = text.into();
}

/// Mangles the last thing sent on a wire if it is of this `kind`, and says whether it was.
fn mangle(world: &mut World, kind: u64, stream: &mut Stream) -> bool {
    let Some(wire) = world.wires.last_mut() else { return false };
    match (kind, wire.down.back_mut(), wire.up.back_mut()) {
        (0, Some(Some(Request::Describe(brief))), _) => mangle_json(&mut brief.settings, stream),
        (1, _, Some(Event::Replied(_, Reply::Described(description)))) => mangle_json(&mut description.summary, stream),
        (2, Some(Some(Request::Prepare(_, layout))), _) => mangle_json(layout, stream),
        (3, Some(Some(Request::Restore(state))), _) => {
            let at = below(stream, state.bytes.len());
            state.bytes[at] = below(stream, 256) as u8;
        }
        _ => return false,
    }
    true
}

#[test]
fn mangled_settings_summaries_layouts_and_states_are_refused_or_survived() {
    let trials = std::env::var("FEDSA_TEST_SCHEDULES").map_or(TRIALS, |count| count.parse().unwrap());
    for problem in [jobs::TD_WITH_FEATURES, jobs::TABULAR_TD, jobs::TABULAR_Q, jobs::REGRESSION, jobs::TD_ON_LOGS] {
        let cast = cast(&format!("rounds = 4\nlocal_steps = 30\n{problem}"));
        let mut refused = 0;
        for seed in 0..trials {
            let (mut world, stream, mut mangled) = (World::new(&cast), &mut keyed_stream(seed, &[]), false);
            if seed % 4 == 3 {
                world.settle_until(2);
                world.tell(Event::Interrupted);
                world.finish();
                world.start_coordinator();
                (0..3).for_each(|process| world.hang_up(process, false));
            }
            for _ in 0..10 {
                (0..3).for_each(|process| _ = world.run_agent(process));
                mangled = mangled || mangle(&mut world, seed % 4, stream);
                (0..world.wires.len()).for_each(|wire| _ = world.deliver(wire));
                mangled = mangled || mangle(&mut world, seed % 4, stream);
            }
            world.settle();
            let has_left = world.processes.iter().any(|process| process.ending.is_some());
            assert!(mangled && (world.is_over() || has_left), "seed {seed} hangs: {:?}", world.status());
            refused += u64::from(has_left);
        }
        assert!(refused > 0 && refused < trials, "{refused} of {trials} were refused");
    }
}
