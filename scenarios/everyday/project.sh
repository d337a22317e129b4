#!/bin/sh
# Makes a small project in the current folder. $1 is a folder outside it.
set -e
mkdir -p app config data dist docs logs migrations node_modules/left packages/api packages/web scripts secrets \
    src/api 'src/app/[id]' 'src/app/(shop)' src/lib tests
for file in .env .env.example .env.local .gitignore .git/description Makefile README.md compose.yaml config/app.json \
    data/users.csv dist/index.js docs/api.md 'docs/user guide.md' logs/app.log migrations/001.sql \
    node_modules/left/index.js package.json packages/web/.env packages/web/package.json scripts/build.sh \
    secrets/key.txt src/index.ts src/lib/util.ts tests/test_api.py tsconfig.json "$1/notes.txt" "$HOME/.gitconfig"; do
    echo '# CONTENT old' >>"$file"
done
ln -s src current
ln -s "$1" shared
