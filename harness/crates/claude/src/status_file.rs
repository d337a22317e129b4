//! The status file, `sessions/PID.json`, in which a running agent publishes what it is doing.

use serde_json::Value;

pub fn pid(state: &Value) -> Option<u32> {
    state["pid"].as_u64()?.try_into().ok()
}

pub fn is_waiting(state: &Value) -> bool {
    state["status"] == "waiting"
}

/// The id of a background session.
pub fn job(state: &Value) -> Option<&str> {
    state["jobId"].as_str()
}
