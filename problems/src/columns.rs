//! Matching columns by name across sites.

use std::collections::BTreeMap;

use fedsa_tables::column_key;

/// Where each of `wanted` stands in `own`, or a name that only one of the two has.
pub fn match_columns(wanted: &[String], own: &[String]) -> Result<Vec<usize>, String> {
    let mut positions: BTreeMap<String, usize> =
        own.iter().enumerate().map(|(position, name)| (column_key(name), position)).collect();
    let found = wanted.iter().map(|name| positions.remove(&column_key(name)).ok_or_else(|| name.clone()));
    let found = found.collect::<Result<_, _>>()?;
    positions.into_values().min().map_or(Ok(found), |extra| Err(own[extra].clone()))
}
