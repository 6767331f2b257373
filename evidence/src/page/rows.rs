//! One of the page's lists. It has true totals for each agent, and shares its room fairly among them.

use std::collections::{BTreeMap, HashMap};

use tenzro_primitives::{Did, Timestamp};

pub(super) const MAX_ROWS: usize = 200;

#[derive(Clone)]
pub(super) struct Row {
    pub(super) time: Timestamp,
    pub(super) what: String,
    pub(super) place: String,
}

#[derive(Clone, Default)]
pub(super) struct Rows {
    /// Each agent's first ones.
    shown: BTreeMap<Did, Vec<Row>>,
    totals: HashMap<Did, u64>,
    pub(super) total: u64,
}

impl Rows {
    /// Once the list is full, a row takes the place of one of the agent that has the most.
    pub(super) fn add(&mut self, agent: Did, row: impl FnOnce() -> Row) {
        *self.totals.entry(agent).or_default() += 1;
        self.total += 1;
        if self.total > MAX_ROWS as u64 {
            let own = self.shown.get(&agent).map_or(0, Vec::len);
            let longest = self.shown.values_mut().max_by_key(|rows| rows.len());
            let Some(longest) = longest.filter(|rows| rows.len() > own + 1) else {
                return;
            };
            longest.pop();
        }
        self.shown.entry(agent).or_default().push(row());
    }

    pub(super) fn total_of(&self, agent: Did) -> u64 {
        self.totals.get(&agent).copied().unwrap_or(0)
    }

    pub(super) fn by_time(&self) -> Vec<(Did, &Row)> {
        let mut rows: Vec<_> = self
            .shown
            .iter()
            .flat_map(|(agent, rows)| rows.iter().map(|row| (*agent, row)))
            .collect();
        rows.sort_by_key(|(_, row)| row.time);
        rows
    }
}
