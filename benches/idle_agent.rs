//! An agent for `kind = "custom"` that does no work, so that a benchmark times only the coordinator and the wire.
//!
//!     idle_agent INVITE
//!     idle_agent HOST:PORT NAME    (plaintext)
//!
//! Its update is 2⁻¹⁰ in every coordinate, so after K rounds of `local-sa` θ is exactly K/1024.

use fedsa::Fault;
use fedsa::common::{
    AgentState, Brief, Cohort, Description, Evaluation, Order, Prepared, Routine, Site, Upload, Verdict,
};
use fedsa::network::{self, Invite, Patience, Ticket};
use fedsa::problems::Summary;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Idle;

impl Site for Idle {
    fn describe(&mut self, _: &Brief) -> Result<Description, Fault> {
        let summary = serde_json::to_vec(&Summary::Nothing).map_err(Fault::failed)?;
        Ok(Description { summary: summary.into(), ..Description::default() })
    }

    fn prepare(&mut self, _: &Routine, _: &[u8]) -> Result<Prepared, Fault> {
        Ok(Prepared { cohort: Box::new(Idle), largest_sample: 1.0 })
    }

    fn evaluate(&mut self, _: &Verdict) -> Result<Evaluation, Fault> {
        Ok(Evaluation::default())
    }
}

impl Cohort for Idle {
    fn members(&self) -> usize {
        1
    }

    fn run(&mut self, order: &Order, uploads: &mut [Upload]) -> Result<(), Fault> {
        uploads[0].values.resize(order.theta.len(), 1.0 / 1024.0);
        Ok(())
    }

    fn save(&mut self, _: usize) -> Result<AgentState, Fault> {
        Ok(AgentState { bytes: Vec::new(), complete: true })
    }

    fn restore(&mut self, _: usize, _: &AgentState) -> Result<(), Fault> {
        Ok(())
    }
}

fn main() -> Result<(), Fault> {
    let ticket = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [invite] => Invite::read(invite.as_ref())?.into(),
        [address, name] => Ticket { name: name.clone(), address: address.parse()?, credential: None },
        _ => return Err(Fault::bad_input("give an invite, or HOST:PORT and a name")),
    };
    network::join(vec![(ticket, Box::new(Idle))], Patience::default(), &mut || false).map(drop)
}
