//! An agent that joins a coordinator with a whole round's update of its own: steps towards a private point.
//!
//! Start `fedsa coordinator` on a spec of kind `custom`, and then, for each agent,
//! `cargo run --example custom_agent -- .fedsa/credentials/NAME.invite 1.5`. θ ends at the mean of the numbers given.

use std::path::Path;

use fedsa::network::{self, Invite, Patience, Ticket};
use fedsa::{Code, Fault, LocalRound, LocalUpdate, UserCode, UserSite};

struct Towards(f64);

impl LocalUpdate for Towards {
    fn update(&mut self, round: LocalRound, theta: &[f64], updated: &mut [f64]) -> Result<(), Fault> {
        let step = round.step.unwrap_or(0.01);
        for (updated, &start) in updated.iter_mut().zip(theta) {
            *updated = (0..round.local_steps).fold(start, |theta, _| theta - step * (theta - self.0));
        }
        Ok(())
    }
}

impl UserCode for Towards {
    /// Nothing carries over from one round to the next.
    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        Ok(Some(Vec::new()))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, invite, point] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give an invite file and a number".into());
    };
    let ticket = Ticket::from(Invite::read(Path::new(invite))?);
    let site = UserSite::new(&ticket.name, Code::update(Towards(point.parse()?))).version(point);
    network::join(vec![(ticket, Box::new(site))], Patience::default(), &mut || false)?;
    Ok(())
}
