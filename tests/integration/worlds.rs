//! Grid worlds as `mdp` tables.

use std::fmt::Write;

const HEADER: &str = "state,action,next_state,probability,reward,terminal\n";

/// `arrive` gives the next state, reward and end of moving onto a cell. A slippery move goes sideways two times in three.
fn grid(map: &[&str], slippery: bool, arrive: impl Fn(usize, u8) -> (usize, f64, bool)) -> String {
    let (height, width, mut table) = (map.len(), map[0].len(), HEADER.to_owned());
    let turns: &[usize] = if slippery { &[3, 0, 1] } else { &[0] };
    for (row, column) in (0..height * width).map(|cell| (cell / width, cell % width)) {
        for (action, turn) in (0..4).flat_map(|action| turns.iter().map(move |turn| (action, turn))) {
            let (down, right) = [(0, -1), (1, 0), (0, 1), (-1, 0)][(action + turn) % 4];
            let to =
                (row.saturating_add_signed(down).min(height - 1), column.saturating_add_signed(right).min(width - 1));
            let (next, reward, ends) = arrive(to.0 * width + to.1, map[to.0].as_bytes()[to.1]);
            if map[row].as_bytes()[column] == b'.' {
                let (state, probability) = (row * width + column, 1.0 / turns.len() as f64);
                writeln!(table, "{state},{action},{next},{probability},{reward},{ends}").unwrap();
            }
        }
    }
    table
}

/// Sutton and Barto's cliff walk. Episodes start in state 36.
pub fn cliff(slippery: bool) -> String {
    let map = ["............", "............", "............", ".CCCCCCCCCCG"];
    grid(&map, slippery, |cell, kind| if kind == b'C' { (36, -100.0, false) } else { (cell, -1.0, kind == b'G') })
}

/// The slippery 8×8 FrozenLake, on Gymnasium's map. Episodes start in state 0.
pub fn large_lake() -> String {
    let map = ["........", "........", "...H....", ".....H..", "...H....", ".HH...H.", ".H..H.H.", "...H...G"];
    grid(&map, true, |cell, kind| (cell, f64::from(kind == b'G'), kind != b'.'))
}
