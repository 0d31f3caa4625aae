//! `report.html`, and the same page while the run is going.

use maud::{Markup, html};

use super::figures::figures;
use super::tables::{self, Detail};
use super::{NOT_EXACT, description, notes, rate, settling};
use crate::format::{bytes, compact, count, counted, duration, significant};
use crate::page::{self, Headline, Tone};
use crate::text::clip;
use crate::{AnswerTable, Live, LiveAgent, RunResult, RunView, Status};

/// How often a live page reloads itself.
pub const REFRESH_SECONDS: u32 = 2;
/// The most agents that are named as missing from a live round.
const AGENTS_NAMED: usize = 12;

/// The run as one self-contained HTML file, of bounded size. With [`RunView::live`] it reloads itself.
pub fn run_page(view: &RunView) -> String {
    let result = view.result;
    let tone = match result.status {
        Status::Finished | Status::Converged => Tone::Good,
        Status::Running => Tone::Info,
        Status::Interrupted => Tone::Warning,
        Status::Diverged | Status::Failed => Tone::Bad,
    };
    let badges = html! {
        (page::badge(tone, result.status.as_str()))
        @if !result.exact { (page::badge(Tone::Warning, "not exactly repeatable")) }
    };
    let figures = figures(view);
    let body = html! {
        (page::header("run", &result.name, badges, &description(view).join(" · ")))
        (page::notice(tone, "Why it stopped", result.message.as_slice()))
        (page::notice(Tone::Warning, if result.warnings.len() == 1 { "Warning" } else { "Warnings" }, &result.warnings))
        @if let Some(live) = view.live { (progress(live, result)) }
        (page::headlines(&headlines(view)))
        @if !figures.is_empty() { (page::side_by_side(figures)) }
        (page::notice(Tone::Info, "Notes", &notes(result)))
        (agents(view))
        (answer(view))
        (repeat(result))
        (page::footer(&[("fedsa", &result.version), ("job", &result.job), ("digest of θ", &result.digest)]))
    };
    let title = format!("{} ({})", clip(&result.name, 60), result.status);
    page::document(&title, view.live.map(|_| REFRESH_SECONDS), body)
}

fn headlines(view: &RunView) -> Vec<Headline> {
    let result = view.result;
    let measured = |label, value: Option<f64>, detail: &str| {
        value.map(|value| Headline { label, value: significant(value, 3), detail: detail.to_owned() })
    };
    let per_second = |rate: Option<f64>, unit: &str| rate.map(|rate| format!("{} {unit}/s", compact(rate)));
    let spent =
        |label, value, detail: Option<String>| Some(Headline { label, value, detail: detail.unwrap_or_default() });
    let pace = view.live.map(|live| live.rounds_per_second).or(rate(result.rounds, result));
    let numbers = [
        measured("Relative error", result.relative_error, "against exact θ*")
            .or_else(|| measured("Estimated error", result.estimated_error, "from the run alone")),
        measured("Residual", result.residual, "at the answer"),
        spent("Rounds", count(result.rounds), settling(result)),
        spent("Time", duration(result.seconds), per_second(pace, "rounds")),
        spent("Samples", compact(result.samples as f64), per_second(rate(result.samples, result), "samples")),
        spent("Payload", bytes(result.bytes), Some("both ways".to_owned())).filter(|_| result.bytes > 0),
    ];
    numbers.into_iter().flatten().collect()
}

/// How far a live run has come, and whom it is waiting for.
fn progress(live: &Live, result: &RunResult) -> Markup {
    let connected = live.agents.iter().filter(|agent| agent.connected).count() as u64;
    let mut facts = Vec::new();
    if !live.agents.is_empty() {
        facts.push(format!("{} of {} connected", count(connected), counted(live.agents.len() as u64, "agent")));
    }
    if let Some(budget) = live.budget {
        facts.push(format!("round {} of {}", count(result.rounds), count(budget)));
        if live.rounds_per_second > 0.0 && budget > result.rounds {
            facts.push(format!("about {} left", duration((budget - result.rounds) as f64 / live.rounds_per_second)));
        }
    }
    html! {
        div.card #live {
            div { h3 { (clip(&live.phase, 200)) } (page::remark(&facts.join(" · "))) }
            @if let Some(budget) = live.budget {
                progress value=(result.rounds) max=(budget.max(1)) aria-label="Rounds" {}
            }
            (missing("Not connected", Tone::Bad, live.agents.iter().filter(|agent| !agent.connected).collect()))
            (missing(
                "Holding the round up",
                Tone::Warning,
                live.agents.iter().filter(|agent| agent.connected && agent.holding_up).collect(),
            ))
        }
    }
}

/// Names the agents that have kept the run waiting longest.
fn missing(heading: &str, tone: Tone, mut agents: Vec<&LiveAgent>) -> Markup {
    agents.sort_by(|a, b| b.waiting_seconds.total_cmp(&a.waiting_seconds));
    let label = |agent: &LiveAgent| match clip(&agent.name, 60) {
        name if agent.waiting_seconds > 0.0 => format!("{name} · {}", duration(agent.waiting_seconds)),
        name => name,
    };
    html! {
        @if !agents.is_empty() {
            div.badges {
                (page::remark(heading))
                @for agent in agents.iter().take(AGENTS_NAMED) { (page::badge(tone, &label(agent))) }
                @if agents.len() > AGENTS_NAMED {
                    (page::remark(&format!("and {} more", count((agents.len() - AGENTS_NAMED) as u64))))
                }
            }
        }
    }
}

fn table(table: &AnswerTable) -> Markup {
    page::table(&table.columns, &table.rows, table.total_rows)
}

fn agents(view: &RunView) -> Markup {
    let agents = tables::agents(view, Detail::Everything);
    let content = html! {
        @if agents.rows.len() > page::ROWS_IN_VIEW && !view.result.agents.is_empty() {
            (table(&tables::spread(&agents)))
        }
        (table(&agents))
        @if view.result.agents.iter().any(|agent| agent.drift.is_some()) {
            (page::remark("Drift is how hard an agent's own problem pulls away from the pooled one at the answer: ‖Fᵢ(θ) − F(θ)‖, where F is the mean operator."))
        }
    };
    html! { @if !agents.rows.is_empty() { (page::section(&agents.title, content)) } }
}

fn answer(view: &RunView) -> Markup {
    let coordinates = view
        .answer
        .is_none_or(|answer| tables::coordinates_add_to(answer, view.result))
        .then(|| tables::coordinates(view.result, page::TABLE_ROWS));
    let shown = view.answer.into_iter().chain(&coordinates).filter(|shown| !shown.rows.is_empty());
    page::side_by_side(shown.map(|shown| page::section(&shown.title, table(shown))))
}

fn repeat(result: &RunResult) -> Markup {
    let content = html! {
        @if !result.exact { (page::notice(Tone::Warning, "Not exact", &[NOT_EXACT])) }
        @for text in [&result.command, &result.settings] { @if !text.is_empty() { (page::code(text)) } }
    };
    html! { @if !content.0.is_empty() { (page::section("Repeat this run", content)) } }
}
