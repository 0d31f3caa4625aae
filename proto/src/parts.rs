//! The parts that several messages hold, to the wire and back.

use std::sync::Arc;

use fedsa_common::{AgentState, Clock, Fault, FaultKind, Method, Routine, Shape, Step};

use crate::blob::{Packer, Unpacker};
use crate::wire::fault::Kind;
use crate::{Malformed, printable, wire};

const METHODS: [(Method, wire::Method); 3] = [
    (Method::LocalSa, wire::Method::LocalSa),
    (Method::Corrected, wire::Method::Corrected),
    (Method::Newton, wire::Method::Newton),
];
const CLOCKS: [(Clock, wire::Clock); 3] = [
    (Clock::RoundPlusStep, wire::Clock::RoundPlusStep),
    (Clock::Round, wire::Clock::Round),
    (Clock::Sample, wire::Clock::Sample),
];
const KINDS: [(FaultKind, Kind); 3] =
    [(FaultKind::Failed, Kind::Failed), (FaultKind::BadInput, Kind::BadInput), (FaultKind::Diverged, Kind::Diverged)];

fn number_of<T: PartialEq, W: Copy + Into<i32>>(pairs: &[(T, W)], value: &T) -> i32 {
    pairs.iter().find(|(own, _)| own == value).map_or(0, |&(_, number)| number.into())
}

fn value_of<T: Copy, W: Copy + Into<i32>>(pairs: &[(T, W)], number: i32) -> Result<T, Malformed> {
    let pair = pairs.iter().find(|&&(_, known)| known.into() == number);
    pair.map(|&(value, _)| value).ok_or(Malformed("it holds a choice that this release does not know"))
}

pub fn pack_routine(routine: &Arc<Routine>, packer: &mut Packer) -> wire::Routine {
    let step =
        |Step { alpha, decay, offset, clock }| wire::Step { alpha, decay, offset, clock: number_of(&CLOCKS, &clock) };
    wire::Routine {
        seed: routine.seed,
        local_steps: routine.local_steps,
        method: number_of(&METHODS, &routine.method),
        step: routine.step.map(step),
        outputs: routine.shape.outputs as u64,
        width: routine.shape.width as u64,
        tabular: routine.shape.tabular,
        scale: packer.array(routine, |routine| &routine.scale),
        ridge: packer.array(routine, |routine| &routine.ridge),
        trace_length: routine.trace_length,
    }
}

pub fn unpack_routine(sent: wire::Routine, unpacker: &mut Unpacker) -> Result<Routine, Malformed> {
    let step = |wire::Step { alpha, decay, offset, clock }| {
        Ok(Step { alpha, decay, offset, clock: value_of(&CLOCKS, clock)? })
    };
    let size = |size| usize::try_from(size).unwrap_or(usize::MAX);
    let routine = Routine {
        seed: sent.seed,
        local_steps: sent.local_steps,
        method: value_of(&METHODS, sent.method)?,
        step: sent.step.map(step).transpose()?,
        shape: Shape { outputs: size(sent.outputs), width: size(sent.width), tabular: sent.tabular },
        scale: unpacker.doubles(sent.scale)?,
        ridge: unpacker.doubles(sent.ridge)?,
        trace_length: sent.trace_length,
    };
    routine.check().map(|()| routine).or(Err(Malformed("its routine cannot be followed")))
}

pub fn pack_state(state: AgentState, packer: &mut Packer) -> wire::State {
    wire::State { content: packer.bytes(state.bytes.into()), complete: state.complete }
}

pub fn unpack_state(sent: wire::State, unpacker: &mut Unpacker) -> Result<AgentState, Malformed> {
    Ok(AgentState { bytes: unpacker.bytes(sent.content)?, complete: sent.complete })
}

pub fn pack_fault(fault: &Fault) -> wire::Fault {
    wire::Fault { kind: number_of(&KINDS, &fault.kind), message: printable(fault.shareable()) }
}

pub fn unpack_fault(sent: &wire::Fault) -> Fault {
    Fault::new(value_of(&KINDS, sent.kind).unwrap_or(FaultKind::Failed), printable(&sent.message))
}
