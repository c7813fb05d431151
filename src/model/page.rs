//! Paging, the same for every list.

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
        let first = (self.number - 1).saturating_mul(self.size);
        let wanted = first..first.saturating_add(self.size);
        let mut page = Page { items: Vec::new(), total: 0 };
        for item in all {
            if wanted.contains(&page.total) {
                page.items.push(item);
            }
            page.total += 1;
        }
        page
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), total: self.total }
    }
}
