//! macOS: the limits as a Seatbelt profile. It has never run on a Mac, so the proof on decoys decides whether it is used.

use super::limits::{DEVICES, Limits, Visibility};

/// The last rule that matches wins. Whatever these do not deny stays allowed, so that programs still start.
const START: &str = r#"(version 1)
(allow default)
(deny file-read-data file-read-xattr file-write* file-link file-clone network* signal process-info-pidinfo)
(deny mach-lookup appleevent-send lsopen job-creation user-preference-write ipc-sysv*)
(allow signal process-info-pidinfo (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-read-data (literal "/"))
(allow file-read-data file-write-data (subpath "/dev/fd") (literal "/dev/dtracehelper"))
; The kernel gives this extension to the process that makes a terminal.
(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

pub fn profile(limits: &Limits) -> anyhow::Result<String> {
    let quoted = |path: &std::path::Path| match path.to_str().filter(|text| !text.contains(char::is_control))
    {
        Some(text) => Ok(format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))),
        None => Err(anyhow::anyhow!("a profile cannot name {path:?}")),
    };
    let mut lines = Vec::from_iter(
        DEVICES.map(|path| format!(r#"(allow file-read-data file-write-data (literal "{path}"))"#)),
    );
    // In this order a folder comes before all that is in it.
    for (path, &visibility) in &limits.paths {
        let verdict = if visibility == Visibility::Shown { "allow" } else { "deny" };
        lines.push(format!("({verdict} file-read-data file-read-xattr (subpath {}))", quoted(path)?));
    }
    for folder in &limits.listable {
        lines.push(format!("(allow file-read-data (literal {}))", quoted(folder)?));
    }
    for folder in &limits.writable {
        let folder = quoted(folder)?;
        lines.extend([
            format!(
                "(allow file-read-data file-read-xattr file-write* file-link file-clone (subpath {folder}))"
            ),
            format!("(allow network-bind network-inbound (local unix-socket (subpath {folder})))"),
            format!("(allow network-outbound (remote unix-socket (subpath {folder})))"),
        ]);
    }
    for port in &limits.ports {
        lines.push(format!(r#"(allow network-inbound (local tcp "localhost:{port}"))"#));
        lines.push(format!(r#"(allow network-outbound (remote tcp "localhost:{port}"))"#));
    }
    Ok(START.to_owned() + &lines.join("\n"))
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
pub mod system {
    use std::{
        ffi::{CStr, CString, c_char, c_int},
        os::unix::net::UnixStream,
    };

    use super::Limits;
    use crate::Boundary;

    unsafe extern "C" {
        /// What `sandbox-exec` calls. With no flags, the first argument is a profile's text.
        fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
    }

    pub fn prepare(_boundary: &Boundary) -> anyhow::Result<()> {
        Ok(())
    }

    pub fn restrict(_boundary: &Boundary, limits: &Limits, _to_parent: UnixStream) -> anyhow::Result<()> {
        let (profile, mut error) = (CString::new(super::profile(limits)?)?, std::ptr::null_mut());
        // SAFETY: the call reads the text and may set `error`, and both outlive it.
        if unsafe { sandbox_init(profile.as_ptr(), 0, &mut error) } == 0 {
            return Ok(());
        }
        // SAFETY: where it is set, it points to a text that is never freed.
        let cause = (!error.is_null()).then(|| unsafe { CStr::from_ptr(error) }.to_string_lossy());
        anyhow::bail!("Seatbelt refuses the profile: {}", cause.unwrap_or_default())
    }

    /// Seatbelt decides everything itself.
    pub fn supervise(_limits: Limits, _to_child: UnixStream) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_says_what_the_limits_do() {
        let paths = [
            ("/usr", Visibility::Shown),
            ("/Users/me", Visibility::Hidden),
            ("/Users/me/app/.env", Visibility::LeftOut),
            ("/Users/me/app/.git/objects/pack", Visibility::Shown),
            ("/Users/me/app/.git/objects", Visibility::LeftOut),
            (r#"/Users/me/app/a\")) (allow default) ;"#, Visibility::LeftOut),
            ("/Users/me/app", Visibility::Shown),
        ];
        let mut limits = Limits {
            paths: paths.map(|(path, visibility)| (path.into(), visibility)).into(),
            writable: vec!["/private/tmp/pmx1".into(), "/private/tmp/daemons/1".into()],
            listable: vec!["/private/tmp/daemons".into()],
            ports: vec![50001],
            redirect: None,
        };
        insta::assert_snapshot!(profile(&limits).unwrap());
        limits.paths.insert("/Users/me/app/a\nb".into(), Visibility::LeftOut);
        assert!(profile(&limits).is_err());
    }
}
