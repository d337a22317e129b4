//! The manual's command for the container. No Docker runs here, so namespaces give the command the same surroundings.

use serde_json::json;

use crate::home::{Ended, Home};

const RECIPE: &str = include_str!("../../../Dockerfile");
const MANUAL: &str = include_str!("../../../docs/reference/isolation.md");

/// Takes the place of `docker run`: mounts the volumes over an empty home, and sets the user, folder and variables.
/// As Docker's default profile does, it masks a part of `/proc` and refuses further user namespaces.
const DOCKER: &str = r#"
docker() {
    shift; system mount --rbind "$HOME" /mnt; system mount -t tmpfs tmpfs "$HOME"; real=$HOME; unset HOME TMPDIR
    while [ "$1" != permatrix ]; do
        case $1 in
        --rm) shift; continue ;;
        --user) ;;
        -w) folder=$2 ;;
        -e) export "$2" ;;
        -v) case $2 in
            *:ro) place=${2#*:}; place=${place%:ro}; source=${2%%:*}
                system mkdir -p "$place"; system mount --bind -o ro "/mnt${source#"$real"}" "$place" ;;
            *) [ "${2#*:}" = "$PERMATRIX_CACHE" ]; export PERMATRIX_CACHE=/mnt/cache ;;
            esac ;;
        *) echo "the test does not know $1" >&2; exit 9 ;;
        esac
        shift 2
    done
    shift; cd "$folder"; system mount -t tmpfs tmpfs /proc/sysvipc; echo 1 > /proc/sys/user/max_user_namespaces
    exec unshare --map-user=501 --map-group=20 /mnt/permatrix "$@"
}
"#;

#[test]
fn the_manuals_command_checks_the_project_with_the_users_settings() {
    let command = MANUAL.split("```").find_map(|block| Some(&block[block.find("docker run")?..])).unwrap();
    assert!(RECIPE.contains(r#"ENTRYPOINT ["permatrix"]"#));
    let variables = RECIPE.lines().find_map(|line| line.strip_prefix("ENV ")).unwrap();
    let home = Home::new();
    let hook = json!({"type": "command", "command": r#"sh "$CLAUDE_PROJECT_DIR"/guard.sh"#});
    home.write(
        "app/.claude/settings.json",
        json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}).to_string(),
    );
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(make *)"]}}"#);
    let check = |code: u8| {
        home.write(
            "app/guard.sh",
            format!("echo >> guard.log || exit 3\n! grep -q -e --force || exit {code}\n"),
        );
        let command = command.replace("--agent latest", "--agent fake --launch host --verbose");
        let script = format!("export PATH=/usr/bin:/bin {variables}\n{DOCKER}\ncd app\n{command}");
        Ended::of(home.unshared(&script), "")
    };
    check(2).exits(0).prints("(confined)").prints("Bash(make *)");
    check(1).exits(1).prints("guard.sh");
    assert!(!home.path("app/guard.log").exists());
}
