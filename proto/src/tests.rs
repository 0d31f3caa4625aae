//! Every message survives the wire, and no bytes from a peer can crash the decoder.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;
use fedsa_common::{
    AgentState, Brief, Clock, Description, Evaluation, Fault, Method, Routine, Shape, Step, Upload, Verdict,
};
use proptest::prelude::*;
use proptest::sample::Index;
use prost::Message;

use crate::blob::CHUNK;
use crate::link::LARGEST_FRAME;
use crate::wire::{Blob, Chunk, agent_frame};
use crate::{Broadcast, Decoder, Framed, Malformed, Reply, Request, Round, printable, wire};

const LIMIT: usize = 8 << 20;

fn doubles(count: usize) -> Vec<f64> {
    (1..=count).map(|number| number as f64 / 3.0).collect()
}

fn bytes(count: usize) -> Vec<u8> {
    (0..count).map(|number| (number % 251) as u8).collect()
}

fn requests(size: usize) -> Vec<Request> {
    let integers: Vec<u32> = (0..size as u32).collect();
    let files = ["a", "b", "c", "d", "e"].map(|name| (name.to_owned(), Bytes::from(bytes(size))));
    let routine = Routine {
        seed: u64::MAX,
        local_steps: 10,
        method: Method::LocalSa,
        step: Some(Step { alpha: 0.1, decay: 0.5, offset: 2.0, clock: Clock::Sample }),
        shape: Shape::dense(size.max(1)),
        scale: doubles(size),
        ridge: doubles(size),
        trace_length: 2.0,
    };
    let order = |changed| {
        let broadcast = Arc::new(Broadcast { changed, theta: doubles(size), coordinate_steps: doubles(size) });
        Request::Round(Round {
            epoch: 1,
            round: 2,
            step: 0.5,
            broadcast,
            correction: doubles(size),
            wants_jacobian: true,
        })
    };
    vec![
        Request::Describe(Brief { settings: bytes(size).into(), files: files.into() }),
        Request::Prepare(Arc::new(routine), bytes(size).into()),
        order(None),
        order(Some(integers.clone())),
        Request::Save,
        Request::Restore(AgentState { bytes: bytes(size), complete: true }),
        Request::Evaluate(Arc::new(Verdict { theta: doubles(size), unvisited: integers, samples: 7 })),
        Request::Probe,
        Request::Finish(Ok(())),
        Request::Finish(Err(Fault::bad_input("no"))),
        Request::Refuse("no".into()),
    ]
}

fn replies(size: usize) -> Vec<Reply> {
    let indices: Vec<u32> = (0..size as u32).collect();
    let upload =
        Upload { values: doubles(size), visits: indices.clone(), indices, terminals: 3, jacobian: doubles(size) };
    let state = AgentState { bytes: bytes(size), complete: false };
    vec![
        Reply::Described(Description { summary: bytes(size).into(), digest: [9; 32] }),
        Reply::Ready { largest_sample: 1.5, state: state.clone() },
        Reply::Uploaded { epoch: 1, round: 2, upload: Arc::new(upload) },
        Reply::Saved(state),
        Reply::Restored,
        Reply::Evaluated(Arc::new(Evaluation { scores: [("loss".into(), 0.5)].into(), mean_operator: doubles(size) })),
        Reply::Alive,
        Reply::Farewell,
        Reply::Failed(Fault::failed("no")),
    ]
}

fn encode<M: Framed>(messages: Vec<M>) -> Vec<Vec<u8>> {
    let mut frames = VecDeque::new();
    messages.into_iter().for_each(|message| message.into_frames(&mut frames));
    frames.iter().map(Message::encode_to_vec).collect()
}

fn decode<M: Framed>(frames: &[Vec<u8>]) -> Result<Vec<M>, Malformed> {
    let mut decoder = Decoder::default();
    let mut accept = |frame: &[u8]| decoder.accept(M::Frame::decode(frame).or(Err(Malformed("not protobuf")))?, LIMIT);
    frames.iter().filter_map(|frame| accept(frame).transpose()).collect()
}

fn assert_round_trip<M: Framed + Clone + PartialEq>(messages: Vec<M>) {
    let frames = encode(messages.clone());
    assert!(frames.iter().all(|frame| frame.len() <= LARGEST_FRAME));
    assert!(decode(&frames) == Ok(messages));
}

fn refusal_of(bodies: Vec<agent_frame::Body>) -> &'static str {
    let frames: Vec<_> = bodies.into_iter().map(|body| wire::AgentFrame { body: Some(body) }.encode_to_vec()).collect();
    decode::<Reply>(&frames).unwrap_err().0
}

#[test]
fn messages_of_every_size_survive_the_wire() {
    for size in [0, 1, 7, 16, CHUNK / 8, CHUNK / 8 + 1, CHUNK - 1, CHUNK + 3] {
        assert_round_trip(requests(size));
        assert_round_trip(replies(size));
    }
}

#[test]
fn a_small_message_is_one_frame() {
    assert_eq!(encode(requests(16)).len(), requests(16).len());
}

#[test]
fn chunks_must_add_up() {
    use agent_frame::Body;
    let chunk = |id, length, size| Body::Chunk(Chunk { id, length, data: bytes(size).into() });
    let values = |id, size| {
        Body::Upload(wire::Upload { values: Some(Blob { id, data: bytes(size).into() }), ..Default::default() })
    };
    assert_eq!(refusal_of(vec![chunk(1, u64::MAX, 8)]), "it is too large");
    assert_eq!(refusal_of(vec![chunk(1, LIMIT as u64, 8), chunk(2, 8, 8)]), "it is too large");
    assert_eq!(refusal_of(vec![chunk(0, 8, 8)]), "its chunks are out of order");
    assert_eq!(refusal_of(vec![chunk(1, 16, 8), chunk(2, 8, 8), chunk(1, 16, 8)]), "its chunks are out of order");
    assert_eq!(refusal_of(vec![chunk(1, 8, 16)]), "a chunk has the wrong length");
    assert_eq!(refusal_of(vec![chunk(1, 8, 0)]), "a chunk has the wrong length");
    assert_eq!(refusal_of(vec![chunk(1, 16, 8), values(1, 0)]), "some of its chunks are missing");
    assert_eq!(refusal_of(vec![chunk(1, 8, 8), values(0, 8)]), "some chunks belong to no field");
    assert_eq!(refusal_of(vec![values(0, 9)]), "an array ends within a number");
}

#[test]
fn an_upload_must_be_finite_in_every_chunk() {
    let long = 2 * CHUNK / 8 + 1;
    for (size, place) in [(3, 1), (long, 0), (long, CHUNK / 8), (long, long - 1)] {
        for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            let mut numbers = vec![-f64::MAX; size];
            numbers[place] = bad;
            let in_values = Upload { values: numbers.clone(), ..Upload::default() };
            for upload in [in_values, Upload { jacobian: numbers, ..Upload::default() }] {
                let frames = encode(vec![Reply::Uploaded { epoch: 0, round: 0, upload: Arc::new(upload) }]);
                assert_eq!(decode::<Reply>(&frames), Err(Malformed("it holds a number that is not finite")));
            }
        }
    }
}

#[test]
fn only_the_shareable_wording_of_a_fault_is_sent() {
    let fault = Fault::bad_input("line 3 holds \"Ada\"").redacted_as("line 3 holds text");
    let sent = decode::<Reply>(&encode(vec![Reply::Failed(fault)]));
    assert_eq!(sent, Ok(vec![Reply::Failed(Fault::bad_input("line 3 holds text"))]));
}

#[test]
fn a_peer_cannot_steer_the_terminal() {
    let fault = wire::Fault { kind: 99, message: "θ\u{1b}[2J\n\u{9b}\u{202e}".into() };
    let frame = wire::AgentFrame { body: Some(agent_frame::Body::Fault(fault)) }.encode_to_vec();
    assert_eq!(decode(&[frame]), Ok(vec![Reply::Failed(Fault::failed(r"θ\u{1b}[2J\n\u{9b}\u{202e}"))]));
    assert!(printable(&"x".repeat(1 << 20)).len() < 9000);
}

/// Overwrites bytes and drops or repeats frames. Whatever still decodes must encode to frames that decode the same.
fn mangle<M: Framed + Clone + Debug>(messages: Vec<M>, message: Index, changes: &[(Index, Index, u8)]) {
    let mut frames = encode(vec![message.get(&messages).clone()]);
    for (frame, place, byte) in changes {
        let frame = frame.index(frames.len());
        match byte {
            0..8 if frames.len() > 1 => drop(frames.remove(frame)),
            8..16 => frames.insert(place.index(frames.len()), frames[frame].clone()),
            _ => {
                // Tags and lengths come first.
                let head = frames[frame].len().min(96);
                frames[frame][place.index(head)] = byte.wrapping_mul(*byte >> 4);
            }
        }
    }
    if let Ok(decoded) = decode::<M>(&frames) {
        let frames = encode(decoded);
        assert!(decode::<M>(&frames).map(encode) == Ok(frames));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn mangled_frames_are_refused_or_understood(
        size in prop_oneof![9 => 0..5usize, 1 => Just(CHUNK / 8 + 1)],
        message: Index,
        changes in prop::collection::vec(any::<(Index, Index, u8)>(), 1..4),
    ) {
        mangle(requests(size), message, &changes);
        mangle(replies(size), message, &changes);
    }
}
