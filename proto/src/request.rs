//! The coordinator's messages, to the wire and back.

use std::sync::Arc;

use fedsa_common::{Brief, Verdict};

use crate::blob::{Packer, Unpacker};
use crate::parts::{pack_fault, pack_routine, pack_state, unpack_fault, unpack_routine, unpack_state};
use crate::wire::coordinator_frame::Body;
use crate::wire::{self, Chunk, CoordinatorFrame, Empty};
use crate::{Broadcast, Framed, Malformed, Request, Round, printable};

impl Framed for Request {
    type Frame = CoordinatorFrame;

    fn pack(self, packer: &mut Packer) -> CoordinatorFrame {
        let body = match self {
            Self::Describe(Brief { settings, files }) => Body::Brief(wire::Brief {
                settings: packer.bytes(settings),
                files: files.into_iter().map(|(name, file)| (name, packer.bytes(file).unwrap_or_default())).collect(),
            }),
            Self::Prepare(routine, layout) => Body::Prepare(wire::Prepare {
                routine: Some(pack_routine(&routine, packer)),
                layout: packer.bytes(layout),
            }),
            Self::Round(round) => Body::Order(pack_round(round, packer)),
            Self::Save => Body::Save(Empty {}),
            Self::Restore(state) => Body::Restore(pack_state(state, packer)),
            Self::Evaluate(verdict) => Body::Verdict(wire::Verdict {
                theta: packer.array(&verdict, |verdict| &verdict.theta),
                unvisited: packer.array(&verdict, |verdict| &verdict.unvisited),
                samples: verdict.samples,
            }),
            Self::Probe => Body::Probe(Empty {}),
            Self::Finish(ending) => Body::Finish(wire::Finish { fault: ending.as_ref().err().map(pack_fault) }),
            Self::Refuse(reason) => Body::Refusal(reason),
        };
        CoordinatorFrame { body: Some(body) }
    }

    fn unpack(frame: CoordinatorFrame, unpacker: &mut Unpacker) -> Result<Self, Malformed> {
        Ok(match frame.body {
            Some(Body::Brief(brief)) => {
                let settings = unpacker.bytes(brief.settings)?.into();
                let files = brief.files.into_iter().map(|(name, file)| Ok((name, unpacker.bytes(Some(file))?.into())));
                Self::Describe(Brief { settings, files: files.collect::<Result<_, _>>()? })
            }
            Some(Body::Prepare(prepare)) => {
                let routine = unpack_routine(prepare.routine.unwrap_or_default(), unpacker)?;
                Self::Prepare(Arc::new(routine), unpacker.bytes(prepare.layout)?.into())
            }
            Some(Body::Order(order)) => Self::Round(unpack_round(order, unpacker)?),
            Some(Body::Save(_)) => Self::Save,
            Some(Body::Restore(state)) => Self::Restore(unpack_state(state, unpacker)?),
            Some(Body::Verdict(verdict)) => Self::Evaluate(Arc::new(Verdict {
                theta: unpacker.doubles(verdict.theta)?,
                unvisited: unpacker.integers(verdict.unvisited)?,
                samples: verdict.samples,
            })),
            Some(Body::Probe(_)) => Self::Probe,
            Some(Body::Finish(finish)) => Self::Finish(finish.fault.as_ref().map(unpack_fault).map_or(Ok(()), Err)),
            Some(Body::Refusal(reason)) => Self::Refuse(printable(&reason)),
            Some(Body::Chunk(_)) | None => return Err(Malformed("this release does not know its kind")),
        })
    }

    fn chunk_frame(chunk: Chunk) -> CoordinatorFrame {
        CoordinatorFrame { body: Some(Body::Chunk(chunk)) }
    }

    fn as_chunk(frame: &CoordinatorFrame) -> Option<&Chunk> {
        if let Some(Body::Chunk(chunk)) = &frame.body { Some(chunk) } else { None }
    }
}

fn pack_round(order: Round, packer: &mut Packer) -> wire::Order {
    let Round { epoch, round, step, broadcast, correction, wants_jacobian } = order;
    wire::Order {
        epoch,
        round,
        step,
        theta: packer.array(&broadcast, |shared| &shared.theta),
        coordinate_steps: packer.array(&broadcast, |shared| &shared.coordinate_steps),
        sparse: broadcast.changed.is_some(),
        changed: packer.array(&broadcast, |shared| shared.changed.as_deref().unwrap_or_default()),
        correction: packer.array(&Arc::new(correction), Vec::as_slice),
        wants_jacobian,
    }
}

fn unpack_round(sent: wire::Order, unpacker: &mut Unpacker) -> Result<Round, Malformed> {
    let wire::Order { epoch, round, step, wants_jacobian, .. } = sent;
    let broadcast = Arc::new(Broadcast {
        changed: sent.sparse.then_some(unpacker.integers(sent.changed)?),
        theta: unpacker.doubles(sent.theta)?,
        coordinate_steps: unpacker.doubles(sent.coordinate_steps)?,
    });
    Ok(Round { epoch, round, step, broadcast, correction: unpacker.doubles(sent.correction)?, wants_jacobian })
}
