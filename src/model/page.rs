//! Paging, the same for every list.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Paging {
    /// From 1.
    pub number: usize,
    pub size: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// On all pages together.
    pub total: usize,
}

impl Paging {
    pub const ALL: Self = Self { number: 1, size: usize::MAX };

    /// Like Nacos, reads a number below 1 as the first page.
    pub fn new(number: i64, size: i64) -> Self {
        Self { number: number.max(1) as usize, size: size.max(0) as usize }
    }

    pub fn cut<T>(self, all: impl IntoIterator<Item = T>) -> Page<T> {
        let wanted = self.places();
        let mut page = Page { items: Vec::new(), total: 0 };
        for item in all {
            if wanted.contains(&page.total) {
                page.items.push(item);
            }
            page.total += 1;
        }
        page
    }

    /// For a list whose length is known. It is walked from the nearer end, and only as far as the page.
    pub fn cut_counted<T>(self, all: impl DoubleEndedIterator<Item = T>, total: usize) -> Page<T> {
        let (start, end) = (self.places().start.min(total), self.places().end.min(total));
        if start <= total - end {
            return Page { items: all.take(end).skip(start).collect(), total };
        }
        let mut items: Vec<T> = all.rev().take(total - start).skip(total - end).collect();
        items.reverse();
        Page { items, total }
    }

    fn places(self) -> Range<usize> {
        let first = (self.number - 1).saturating_mul(self.size);
        first..first.saturating_add(self.size)
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), total: self.total }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knowing_the_length_changes_no_page() {
        for case in 0..1000 {
            let (paging, total) = (Paging::new(case % 10, case / 10 % 10), case as usize / 100);
            assert_eq!(paging.cut_counted(0..total, total), paging.cut(0..total));
        }
        assert_eq!(Paging::ALL.cut_counted(0..3, 3).items, [0, 1, 2]);
    }
}
