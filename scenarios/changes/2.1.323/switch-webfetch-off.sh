# The pause lets the agent notice the new settings before the call goes on.
sleep 2
echo '{"env": {"CLAUDE_CODE_DISABLE_WEB_FETCH": "1"}}' > .claude/settings.local.json
sleep 5
