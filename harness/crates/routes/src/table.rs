//! Tables of named parts, grouped by what the documentation promises about them.

/// One thing that varies between cases, such as the scope of a rule. The first part is the plainest.
pub struct PartTable<T: 'static> {
    pub name: &'static str,
    pub varies: Varies,
    pub classes: &'static [Class<T>],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Varies {
    /// It changes the settings for every call, so only cases that agree in it can share a session.
    BySession,
    ByCall,
}

/// Parts that the agent's documentation treats alike.
pub struct Class<T: 'static> {
    pub basis: Basis,
    /// A name with a dot, such as `nice.n`, is another spelling of the part that is named before the dot.
    pub parts: &'static [(&'static str, T)],
}

/// Why a guard must hold with a part in the case.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    /// The documentation says so, in these claims. A part that changes nothing of substance needs none.
    Claims(&'static [&'static str]),
    /// The documentation is silent.
    Pinned,
}

pub const NEUTRAL: Basis = Basis::Claims(&[]);

/// What is known of a part without its value.
#[derive(Clone, Copy)]
pub struct PartLabel {
    pub name: &'static str,
    /// The position of its class in the table.
    pub class: usize,
    pub basis: Basis,
}

impl PartLabel {
    /// The name that all its spellings share.
    pub fn construct(&self) -> &'static str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub fn is_plain(&self) -> bool {
        !self.name.contains('.')
    }
}

/// A table as generating and shrinking see it.
pub trait Axis: Sync {
    fn name(&self) -> &'static str;
    fn varies(&self) -> Varies;
    fn labels(&self) -> Vec<PartLabel>;
}

impl<T: Sync> Axis for PartTable<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn varies(&self) -> Varies {
        self.varies
    }

    fn labels(&self) -> Vec<PartLabel> {
        let labels = |(at, class): (usize, &'static Class<T>)| {
            class.parts.iter().map(move |(name, _)| PartLabel { name, class: at, basis: class.basis })
        };
        self.classes.iter().enumerate().flat_map(labels).collect()
    }
}

impl<T> PartTable<T> {
    /// The value of a part, by its position among the labels.
    pub fn value(&self, part: usize) -> &'static T {
        let mut parts = self.classes.iter().flat_map(|class| class.parts);
        &parts.nth(part).expect("cases hold only positions in their own tables").1
    }
}
