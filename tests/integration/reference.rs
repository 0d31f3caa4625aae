//! Every method against the reference cases, at the tolerances in their README.

use crate::support::{Sandbox, case, expected, numbers};

fn relative_error(name: &str, method: &str) -> f64 {
    let result =
        Sandbox::new().json(&["simulate", &case(name), "--set", &format!("method={method}"), "--set", "step="]);
    assert_eq!((&result["status"], &result["settled"]), (&"finished".into(), &true.into()), "{name}, {method}");
    result["relative_error"].as_f64().unwrap()
}

macro_rules! reaches {
    ($($test:ident: $name:literal { $($method:literal => $tolerance:literal),* })*) => {$(
        #[test]
        fn $test() {
            $(
                let error = relative_error($name, $method);
                assert!(error <= $tolerance, "{}: {error} is over {}", $method, $tolerance);
            )*
        }
    )*};
}

reaches! {
    client_drift: "client-drift" { "corrected" => 1e-9, "newton" => 1e-5 }
    frozenlake_td: "frozenlake-td" { "local-sa" => 0.03, "corrected" => 0.02, "newton" => 0.02 }
    boyan_chain: "boyan-chain" { "local-sa" => 0.006, "corrected" => 0.003, "newton" => 0.003 }
    garnet_td_lambda: "garnet-td-lambda" { "local-sa" => 0.015, "corrected" => 0.015, "newton" => 0.01 }
    frozenlake_q: "frozenlake-q" { "local-sa" => 0.03, "corrected" => 0.025, "newton" => 0.025 }
    taxi_q: "taxi-q" { "local-sa" => 0.06, "corrected" => 0.06 }
    overlapping_rooms: "overlapping-rooms" { "local-sa" => 0.015, "corrected" => 0.01, "newton" => 0.005 }
    diabetes_ridge: "diabetes-ridge" { "local-sa" => 0.02, "corrected" => 0.003, "newton" => 2e-4 }
    breast_cancer_logistic: "breast-cancer-logistic" { "local-sa" => 0.01, "corrected" => 0.004, "newton" => 5e-4 }
    digits_softmax: "digits-softmax" { "corrected" => 0.008, "newton" => 0.001 }
}

#[test]
fn digits_softmax_under_algorithm_1() {
    let result = Sandbox::new().json(&["simulate", &case("digits-softmax"), "--set", "method=local-sa"]);
    assert!(result["relative_error"].as_f64().unwrap() <= 0.4);
}

#[test]
fn algorithm_1_matches_a_calculation_by_hand_under_each_clock() {
    for (clock, exact) in expected("algorithm-1-by-hand")["theta_by_clock"].as_object().unwrap() {
        let result =
            Sandbox::new().json(&["simulate", &case("algorithm-1-by-hand"), "--set", &format!("step.clock={clock}")]);
        for (learned, exact) in numbers(&result["theta"]).into_iter().zip(numbers(exact)) {
            assert!((learned - exact).abs() <= 1e-12, "{clock}: {learned} against {exact}");
        }
    }
}

#[test]
fn a_constant_step_settles_at_its_biased_limit() {
    let result = Sandbox::new().json(&["simulate", &case("client-drift")]);
    assert!((numbers(&result["theta"])[0] - numbers(&expected("client-drift")["local_sa_limit"])[0]).abs() <= 1e-9);
}

#[test]
fn bairds_star_diverges_and_says_why() {
    let ended = Sandbox::new().run(&["simulate", &case("baird-diverges"), "--json"]).expect(1);
    assert_eq!(ended.says(&["Q-learning with linear features is unstable here"]).json()["status"], "diverged");
}

#[test]
fn newton_refuses_a_large_problem_with_the_alternative() {
    Sandbox::new().run(&["simulate", &case("taxi-q"), "--set", "method=newton"]).expect(2).says(&["1024", "corrected"]);
}
