//! Models, logs, policies and features.

use super::*;

/// Terminal and truncated, for rows with these flags.
fn endings(columns: &str, rows: &[&str]) -> [Vec<bool>; 2] {
    let rows: String = rows.iter().map(|flags| format!("0,0,1,0,{flags}\n")).collect();
    let text = format!("state,action,reward,next_state,{columns}\n{rows}");
    let log = only(read_log(&input(text), &ReadOptions::default())).unwrap();
    [log.terminal, log.truncated]
}

#[test]
fn terminal_and_truncated_are_kept_apart() {
    let expected = [[false, true, false], [false, false, true]];
    assert_eq!(endings("terminated,truncated", &["0,0", "1,1", "0,1"]), expected);
    assert_eq!(endings("done,truncated", &["0,0", "1,0", "1,1"]), expected);
    assert_eq!(endings("done,truncated", &["0,0", "1,1", "0,1"]), expected);
    assert_eq!(endings("done,terminated", &["0,0", "1,1", "1,0"]), expected);
    assert_eq!(endings("terminals,timeouts", &["0,0", "1,0", "0,1"]), expected);
    assert_eq!(endings("done", &["0", "1"]), [[false, true], [false, false]]);
}

#[test]
fn only_a_terminal_row_may_lead_nowhere() {
    let text = "state,action,next_state,probability,reward,terminal\na,go,b,1,0,0\nb,go,,1,0,1\n";
    assert_eq!(mdp(text).unwrap().next_state, [1, 1]);
    refused(mdp(text.replace("0,1\n", "0,0\n")), 3, "next_state");
}

#[test]
fn parts_have_their_own_labels_lines_and_episodes() {
    let text = "site,episode,obs,action,reward,next_state\n10,1,10,a,1,9\n2,1,x,b,2,9\n10,1,9,a,3,9\n10,2,9,a,4,10\n";
    let options = ReadOptions { rename: [("OBS".into(), "state".into())].into(), ..split_by("Site") };
    let parts = read_log(&input(text), &options).unwrap();
    assert_eq!(parts.iter().map(|part| part.label.as_deref()).collect::<Vec<_>>(), [Some("2"), Some("10")]);
    let log = &parts[1].table;
    assert_eq!((list(&log.states), list(&log.actions)), (vec!["9", "10"], vec!["a"]));
    assert_eq!((&log.state, &log.reward), (&vec![1, 0, 0], &vec![1.0, 3.0, 4.0]));
    assert_eq!((&log.new_episode, log.lines.of(1)), (&vec![false, false, true], 4));

    let by = |column| read_log(&input(text), &ReadOptions { split_by: split_by(column).split_by, ..options.clone() });
    assert_eq!(by("episode").unwrap().len(), 2);
    refused(by("action"), 1, "two jobs");
    refused(read_log(&input(text.replace("obs", "state")), &options), 1, "under `rename`");
}

#[test]
fn several_models_need_split_by() {
    let text = "idoutcome,idstatefrom,idaction,idstateto,probability,reward\n0,0,0,1,1,2\n1,0,0,0,1,3\n";
    refused(mdp(text), 3, "split_by = \"idoutcome\"");
    assert_eq!(read_mdp(&input(text), &split_by("idoutcome")).unwrap()[1].table.reward, [3.0]);
    assert_eq!(mdp(text.replace("\n1,", "\n0,")).unwrap().reward, [2.0, 3.0]);
}

#[test]
fn probabilities_stay_within_bounds() {
    let policy = read_policy(&input("action,probability,state\n-0.5,1.0000000000000002,a\n0.50,-1e-17,a\n")).unwrap();
    assert_eq!((list(&policy.actions), &policy.probability), (vec!["-0.5", "0.5"], &vec![1.0, 0.0]));
    refused(read_start(&input("state,probability\na,-0.1\n")), 2, "between 0 and 1");
    refused(read_start(&input("state,probability\na,0.5\nb,0.5\nTotal,1\n")), 4, "totals");
    assert_eq!(read_start(&input("state,probability\na,0.5\nb,0.3\ntotal,0.2\n")).unwrap().state.len(), 3);
}

#[test]
fn features_are_all_the_other_columns() {
    let text = input(",f1,state,action,f0\n0,1,b,go,2\n1,3,a,go,4\n");
    let features = read_features(&text, true).unwrap();
    assert_eq!((features.names, features.values), (strings(&["f1", "f0"]), vec![1.0, 2.0, 3.0, 4.0]));
    assert_eq!((features.state, features.action), (vec![1, 0], vec![0, 0]));
    refused(read_features(&text, false), 1, "states alone");
    refused(read_features(&input("state\n1\n"), false), 1, "no feature");
    assert_eq!(read_features(&input("state,0,1\n5,0.5,1\n"), false).unwrap().names, ["0", "1"]);
}
