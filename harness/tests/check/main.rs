//! What `check` finds in configurations that the tests write. Most tests run on the fake agent and on the real one.
#![cfg(target_os = "linux")]

macro_rules! on_both_agents {
    ($($test:ident),* $(,)?) => {
        mod fake {
            $(#[test] fn $test() { super::$test("fake") })*
        }
        mod real {
            $(#[test] #[ignore = "needs the real agent"] fn $test() { super::$test(crate::machine::REAL) })*
        }
    };
}

mod accepted;
mod bypasses;
mod clutter;
mod dead_guards;
mod explain;
mod findings;
mod fix;
mod gate;
mod machine;
mod policy;
mod privacy;
mod real_paths;
mod replay;
mod upgrade;
mod whole_set_up;
mod workflow;
