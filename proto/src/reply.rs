//! An agent's messages, to the wire and back.

use std::sync::Arc;

use bytes::Bytes;
use fedsa_common::{Description, Evaluation, Upload};

use crate::blob::{Packer, Unpacker};
use crate::parts::{pack_fault, pack_state, unpack_fault, unpack_state};
use crate::wire::agent_frame::Body;
use crate::wire::{self, AgentFrame, Chunk, Empty};
use crate::{Framed, Malformed, Reply, printable};

const MOST_SCORES: usize = 256;
const LONGEST_SCORE_NAME: usize = 256;

impl Framed for Reply {
    type Frame = AgentFrame;

    fn pack(self, packer: &mut Packer) -> AgentFrame {
        let body = match self {
            Self::Described(Description { summary, digest }) => Body::Description(wire::Description {
                summary: packer.bytes(summary),
                digest: Bytes::copy_from_slice(&digest),
            }),
            Self::Ready { largest_sample, state } => {
                Body::Ready(wire::Ready { largest_sample, state: Some(pack_state(state, packer)) })
            }
            Self::Uploaded { epoch, round, upload } => Body::Upload(wire::Upload {
                epoch,
                round,
                values: packer.array(&upload, |upload| &upload.values),
                indices: packer.array(&upload, |upload| &upload.indices),
                visits: packer.array(&upload, |upload| &upload.visits),
                terminals: upload.terminals,
                jacobian: packer.array(&upload, |upload| &upload.jacobian),
            }),
            Self::Saved(state) => Body::State(pack_state(state, packer)),
            Self::Restored => Body::Restored(Empty {}),
            Self::Evaluated(evaluation) => Body::Evaluation(wire::Evaluation {
                scores: evaluation.scores.clone(),
                mean_operator: packer.array(&evaluation, |evaluation| &evaluation.mean_operator),
            }),
            Self::Alive => Body::Alive(Empty {}),
            Self::Farewell => Body::Farewell(Empty {}),
            Self::Failed(fault) => Body::Fault(pack_fault(&fault)),
        };
        AgentFrame { body: Some(body) }
    }

    fn unpack(frame: AgentFrame, unpacker: &mut Unpacker) -> Result<Self, Malformed> {
        Ok(match frame.body {
            Some(Body::Description(sent)) => Self::Described(Description {
                summary: unpacker.bytes(sent.summary)?.into(),
                digest: sent.digest[..].try_into().or(Err(Malformed("its digest is not 32 bytes long")))?,
            }),
            Some(Body::Ready(wire::Ready { largest_sample, state })) => {
                if !(0.0..f64::INFINITY).contains(&largest_sample) {
                    return Err(Malformed("its largest sample is negative or not finite"));
                }
                Self::Ready { largest_sample, state: unpack_state(state.unwrap_or_default(), unpacker)? }
            }
            Some(Body::Upload(sent)) => Self::Uploaded {
                epoch: sent.epoch,
                round: sent.round,
                upload: Arc::new(Upload {
                    values: unpacker.finite_doubles(sent.values)?,
                    indices: unpacker.integers(sent.indices)?,
                    visits: unpacker.integers(sent.visits)?,
                    terminals: sent.terminals,
                    jacobian: unpacker.finite_doubles(sent.jacobian)?,
                }),
            },
            Some(Body::State(state)) => Self::Saved(unpack_state(state, unpacker)?),
            Some(Body::Restored(_)) => Self::Restored,
            Some(Body::Evaluation(wire::Evaluation { scores, mean_operator })) => {
                if scores.len() > MOST_SCORES || scores.keys().any(|name| name.len() > LONGEST_SCORE_NAME) {
                    return Err(Malformed("it has over 256 scores, or a score's name is over 256 bytes long"));
                }
                let scores = scores.into_iter().map(|(name, score)| (printable(&name), score)).collect();
                Self::Evaluated(Arc::new(Evaluation { scores, mean_operator: unpacker.doubles(mean_operator)? }))
            }
            Some(Body::Alive(_)) => Self::Alive,
            Some(Body::Farewell(_)) => Self::Farewell,
            Some(Body::Fault(fault)) => Self::Failed(unpack_fault(&fault)),
            Some(Body::Chunk(_)) | None => return Err(Malformed("this release does not know its kind")),
        })
    }

    fn chunk_frame(chunk: Chunk) -> AgentFrame {
        AgentFrame { body: Some(Body::Chunk(chunk)) }
    }

    fn as_chunk(frame: &AgentFrame) -> Option<&Chunk> {
        if let Some(Body::Chunk(chunk)) = &frame.body { Some(chunk) } else { None }
    }
}
