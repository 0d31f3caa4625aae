//! Which coordinates of a table one agent touched in a round, and how often it visited them.

use fedsa_common::{Sample, Upload};

pub(super) struct Ledger {
    /// 0 if untouched, else 1 + visits. A trace touches coordinates that it does not visit.
    marks: Vec<u32>,
    /// The first `totals.touched` entries are the coordinates marked.
    order: Vec<u32>,
    totals: Totals,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    touched: usize,
    terminals: u32,
}

/// The ledger during a stretch of steps, in a form that stays in registers.
pub(super) struct Entries<'a> {
    marks: &'a mut [u32],
    order: &'a mut [u32],
    totals: Totals,
    home: &'a mut Totals,
}

impl Ledger {
    pub fn new(dim: usize) -> Self {
        Self { marks: vec![0; dim], order: vec![0; dim + 1], totals: Totals::default() }
    }

    /// With the table's own `length`, one bounds check serves both.
    #[inline(always)]
    pub fn open(&mut self, length: usize) -> Entries<'_> {
        Entries {
            marks: &mut self.marks[..length],
            order: &mut self.order,
            totals: self.totals,
            home: &mut self.totals,
        }
    }

    /// Moves the entries into `upload`, with `value` of each coordinate, all of which are below `dim`.
    #[inline(always)]
    pub fn drain(&mut self, dim: usize, upload: &mut Upload, mut value: impl FnMut(usize) -> f64) {
        let Totals { touched, terminals } = std::mem::take(&mut self.totals);
        let (indices, marks) = (&self.order[..touched], &mut self.marks[..dim]);
        upload.terminals = terminals;
        indices.clone_into(&mut upload.indices);
        upload.values.resize(touched, 0.0);
        upload.visits.resize(touched, 0);
        for ((&index, slot), visits) in indices.iter().zip(&mut upload.values).zip(&mut upload.visits) {
            *visits = std::mem::take(&mut marks[index as usize]) - 1;
            *slot = value(index as usize);
        }
    }
}

impl Entries<'_> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.totals.touched == 0
    }

    #[inline(always)]
    pub fn visit(&mut self, sample: &Sample) {
        self.mark(sample.row, 1);
        self.totals.terminals += u32::from(sample.terminal);
    }

    #[inline(always)]
    pub fn touch(&mut self, index: u32) {
        self.mark(index, 0);
    }

    /// Without a branch: whether a coordinate is new cannot be predicted.
    #[inline(always)]
    fn mark(&mut self, index: u32, visits: u32) {
        let mark = &mut self.marks[index as usize];
        let is_new = *mark == 0;
        *mark += u32::from(is_new) + visits;
        self.order[self.totals.touched] = index;
        self.totals.touched += usize::from(is_new);
    }

    #[inline(always)]
    pub fn close(self) {
        *self.home = self.totals;
    }
}
