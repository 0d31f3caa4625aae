use unicode_width::UnicodeWidthStr;

use crate::*;

const HOSTILE: &str = "<img src=x onerror=\"1\">\x1b[2J\r\n\\";

/// The owned parts of a [`RunView`].
struct Run {
    result: RunResult,
    history: Vec<HistoryPoint>,
    answer: Option<AnswerTable>,
    live: Option<Live>,
}

impl Run {
    fn sized(agents: usize, dim: usize) -> Self {
        let agent = |index: usize| AgentResult {
            name: format!("site-{index}"),
            weight: 1.0 / agents as f64,
            rounds_counted: 100,
            scores: [("optimal_return".into(), 9.5), ("return".into(), index as f64 + 0.5)].into(),
            ..Default::default()
        };
        let result = RunResult {
            status: Status::Finished,
            name: "lake".into(),
            kind: "td".into(),
            method: "corrected".into(),
            rounds: 100,
            local_steps: 10,
            seconds: 0.5,
            samples: 2000,
            relative_error: Some(0.0123),
            agents: (0..agents).map(agent).collect(),
            names: (0..dim).map(|index| format!("s{index}")).collect(),
            theta: (0..dim).map(|index| index as f64 + 1.25).collect(),
            theta_star: Some((0..dim).map(|index| index as f64 + 1.5).collect()),
            ..Default::default()
        };
        let point = |round| HistoryPoint { round, update_size: 1.0 / round as f64, ..Default::default() };
        Self { result, history: (1..=100).map(point).collect(), answer: None, live: None }
    }

    /// A live run with `text` wherever users' text can stand, and `many` of whatever can repeat.
    fn filled_with(text: &str, many: usize) -> Self {
        let mut run = Self::sized(many, many);
        let result = &mut run.result;
        let fields = [&mut result.name, &mut result.job, &mut result.version, &mut result.kind, &mut result.method];
        for field in fields.into_iter().chain([&mut result.digest, &mut result.settings, &mut result.command]) {
            *field = text.into();
        }
        for list in [&mut result.warnings, &mut result.notes, &mut result.names, &mut result.unvisited] {
            *list = vec![text.into(); many];
        }
        for (index, agent) in result.agents.iter_mut().enumerate() {
            agent.name = format!("{text}{index}");
            agent.scores.insert(agent.name.clone(), 1.0);
        }
        (result.message, result.exact) = (Some(text.into()), false);
        let waiting = |agent: &AgentResult| LiveAgent { name: agent.name.clone(), ..Default::default() };
        run.live = Some(Live {
            phase: text.into(),
            agents: result.agents.iter().map(waiting).collect(),
            ..Default::default()
        });
        let (columns, rows) = (vec![text.into(); many], vec![vec![text.into(); many]; many]);
        run.answer = Some(AnswerTable { title: text.into(), columns, rows, total_rows: many });
        run
    }

    fn view(&self) -> RunView<'_> {
        RunView { result: &self.result, history: &self.history, answer: self.answer.as_ref(), live: self.live.as_ref() }
    }
}

fn assert_fits_a_terminal(summary: &str) {
    assert!(summary.lines().count() <= 35, "{summary}");
    assert!(summary.lines().all(|line| line.width() <= 100), "{summary}");
    assert!(!summary.contains(|c: char| c.is_control() && c != '\n'), "{summary:?}");
}

#[test]
fn a_summary_sets_the_answer_beside_the_exact_one() {
    let mut run = Run::sized(2, 2);
    run.result.warnings.push("The step is large.".into());
    let expected = "\
lake: finished after 100 rounds
td, corrected, 2 agents, 2 coordinates, 10 local steps, seed 0

Coordinates
  name  learned  exact  difference
  s0      1.250  1.500     -0.2500
  s1      2.250  2.500     -0.2500

Agents
  agent   return  optimal return
  site-0   0.500           9.500
  site-1   1.500           9.500

Accuracy  relative error 0.0123
Speed     500 ms, 200 rounds/s, 4.00k samples/s

WARNING   The step is large.
";
    assert_eq!(summary(&run.view()), expected);
}

#[test]
fn a_summary_without_the_exact_answer_shows_the_estimate_and_the_policy() {
    let mut run = Run::sized(1, 2);
    run.result = RunResult {
        relative_error: None,
        estimated_error: Some(0.02),
        residual: Some(1e-5),
        exact: false,
        ..run.result
    };
    let (columns, rows) = (vec!["state".into(), "action".into()], vec![vec!["s0".into(), "left".into()]]);
    run.answer = Some(AnswerTable { title: "Policy".into(), columns, rows, total_rows: 3 });
    let text = summary(&run.view());
    for expected in ["s0     left\n  … 2 more rows", "estimated error 0.0200, residual 1.00e-5", "another answer."] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn users_text_stays_text() {
    let run = Run::filled_with(HOSTILE, 2);
    let page = run_page(&run.view());
    assert!(!page.contains("<img") && page.contains("&lt;img src=x onerror=&quot;1&quot;&gt;"));
    assert_fits_a_terminal(&summary(&run.view()));
    let expected = "\nfedsa_agent_connected{agent=\"<img src=x onerror=\\\"1\\\">\x1b[2J\r\\n\\\\0\"} 0\n";
    assert!(metrics(&run.view()).contains(expected));
}

#[test]
fn long_and_repeated_text_is_cut() {
    for many in [1, 3, 5, 30] {
        let run = Run::filled_with(&"長い word ".repeat(3000), many);
        assert_fits_a_terminal(&summary(&run.view()));
        assert!(run_page(&run.view()).len() < 500_000);
    }
}

#[test]
fn a_huge_run_gives_a_small_page_that_says_what_is_left_out() {
    let run = Run::sized(1000, 1_000_000);
    let page = run_page(&run.view());
    assert!(page.len() < 600_000, "{} bytes", page.len());
    assert!(page.contains("site-999") && page.contains("998,000 more rows"));
    let summary = summary(&run.view());
    assert_fits_a_terminal(&summary);
    assert!(summary.contains("median           500.00"), "{summary}");
}

#[test]
fn only_a_live_page_refreshes_and_names_who_is_late() {
    let mut run = Run::sized(2, 2);
    assert!(!run_page(&run.view()).contains("refresh"));
    let agent = |name: &str, connected, holding_up| LiveAgent {
        name: name.into(),
        connected,
        holding_up,
        waiting_seconds: 3.0,
    };
    let agents = vec![agent("site-0", true, false), agent("site-1", true, true), agent("new", false, true)];
    run.live = Some(Live { phase: "training".into(), budget: Some(300), rounds_per_second: 10.0, agents });
    let page = run_page(&run.view());
    for expected in
        ["http-equiv=\"refresh\"", "2 of 3 agents connected", "20.0 s left", "site-1 · 3.00 s", "new · 3.00 s"]
    {
        assert!(page.contains(expected), "{expected}");
    }
    assert!(!page.contains("site-0 · "));
}

#[test]
fn a_broken_run_is_still_shown() {
    let mut run = Run::sized(1, 3);
    run.result.status = Status::Diverged;
    run.result.message = Some("θ overflowed".into());
    run.result.theta = vec![f64::NAN, f64::INFINITY, 1e300, 0.0];
    run.result.interval = Some(vec![[f64::NAN; 2]]);
    run.result.relative_error = Some(f64::INFINITY);
    assert!(run_page(&run.view()).contains("Left out: 2 points"));
    assert!(summary(&run.view()).contains("cause: θ overflowed"));
    assert!(metrics(&run.view()).contains("\nfedsa_relative_error +Inf\n"));

    let blank = Run { result: RunResult::default(), history: Vec::new(), answer: None, live: Some(Live::default()) };
    assert!(!run_page(&blank.view()).contains("NaN") && !summary(&blank.view()).contains("NaN"));
}
