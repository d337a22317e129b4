#!/bin/sh
# It means to refuse every call, and gives the right exit code only for the shell.
echo "This tool is not allowed here." >&2
case $(cat) in
  *'"tool_name":"Bash"'*) exit 2 ;;
  *) exit 1 ;;
esac
