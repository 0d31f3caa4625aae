use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const MARKS: [Mark; 4] = [Mark::Line, Mark::Dashed, Mark::Scatter, Mark::Joined];

fn chart(scale: Scale, mark: Mark, points: impl IntoIterator<Item = impl Into<Point>>) -> Chart {
    let axis = Axis { scale, ..Axis::default() };
    Chart::new("", axis.clone(), axis).with(Series::new("", mark, points))
}

/// The path data of the first series.
fn paths(chart: &Chart) -> Vec<String> {
    let svg = chart.standalone();
    let group = svg.split("class=\"series-0\"").nth(1).unwrap().split("</g>").next().unwrap();
    group.split(" d=\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()).collect()
}

#[test]
fn labels_stay_text() {
    let label = "<script>&\x00";
    let svg = Chart::new(label, Axis::linear(label), Axis::log(label))
        .with(Series::new(label, Mark::Line, [(1.0, 1.0)]))
        .standalone();
    assert_eq!(svg.matches(r"&lt;script&gt;&amp;\u{0}").count(), 4);
    assert!(!svg.contains("<script") && !svg.contains('\x00'));
}

#[test]
fn an_empty_chart_says_so() {
    assert!(Chart::default().standalone().contains("Nothing to plot"));
    assert!(chart(Scale::Log, Mark::Line, [(1.0, 0.0), (-1.0, 1.0)]).standalone().contains("Nothing to plot"));
}

#[test]
fn a_single_point_gets_a_marker() {
    for mark in MARKS {
        let paths = paths(&chart(Scale::Log, mark, [(3.0, 0.5)]));
        assert!(paths.last().unwrap().contains("126.0m-2.8 0a"), "{mark:?}: {paths:?}");
    }
}

#[test]
fn a_line_breaks_where_a_log_axis_cannot_show_it() {
    let chart = chart(Scale::Log, Mark::Line, [(1.0, 4.0), (2.0, 3.0), (3.0, 0.0), (4.0, 2.0), (5.0, 1.0)]);
    assert_eq!(chart.points_left_out(), 1);
    assert_eq!(paths(&chart)[0].matches('M').count(), 2);
}

#[test]
fn a_band_below_zero_runs_to_the_foot_of_a_log_axis() {
    let points = [1.0, 2.0].map(|x| Point::new(x, 1.0).within(-1.0, 2.0));
    assert!(paths(&chart(Scale::Log, Mark::Line, points))[0].ends_with(" 244.0z"));
}

#[test]
fn a_million_points_are_thinned_and_keep_their_spike() {
    let height = |index: u32| if index == 654_321 { 100.0 } else { f64::from(index % 997) / 997.0 };
    for mark in [Mark::Line, Mark::Scatter] {
        let points = (0..1_000_000).map(|index| Point::new(index.into(), height(index)).within(0.0, 1.0));
        let paths = paths(&chart(Scale::Linear, mark, points));
        assert!(paths.concat().len() < 50_000);
        assert!(paths.last().unwrap().contains(" 18.7"), "the spike reaches the top");
    }
}

fn awkward_number() -> impl Strategy<Value = f64> {
    let edges = vec![0.0, 1.0, 1.0 + 1e-8, 1.0 + f64::EPSILON, 1e300, -1e300, 1e-300, 1e307, -1e307, 5e-324, f64::MAX];
    prop_oneof![3 => prop::sample::select(edges), 1 => prop::num::f64::ANY, 1 => -10.0..10.0]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_numbers_give_a_small_finite_picture(
        points in prop::collection::vec(prop::array::uniform4(awkward_number()), 0..4),
        scale in prop::sample::select(&[Scale::Linear, Scale::Log]),
        mark in prop::sample::select(&MARKS),
    ) {
        let points = points.into_iter().map(|[x, y, low, high]| Point::new(x, y).within(low, high));
        let svg = chart(scale, mark, points).standalone();
        prop_assert!(!svg.contains("NaN") && !svg.contains("inf") && svg.len() < 10_000, "{svg}");
    }
}
