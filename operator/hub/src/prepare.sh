# shellcheck shell=sh
# Runs after the clone, and prints records that each start with a record separator and a name.
git rev-parse --quiet --verify origin/HEAD >/dev/null 2>&1 || exit 0
record() { printf '\036%s\n' "$1"; }

# From the default branch and never from the working tree, so that these are the maintainers' words.
show() {
  echo "origin/HEAD:$1" | git cat-file --batch --follow-symlinks | {
    read -r _ kind _
    [ "$kind" = blob ] && head -c "$2" | tr -d '\036'
  }
}

record files
files=$(git -c core.quotePath=false ls-tree -r --name-only origin/HEAD |
  grep -E '(^|/)(AGENTS\.md|skills/[^/]+/SKILL\.md)$|^CLAUDE\.md$' | head -n 200)
echo "$files"
echo "$files" | while read -r file; do
  case $file in
    AGENTS.md | CLAUDE.md) record "file $file" && show "$file" 65536 ;;
    */SKILL.md) record "file $file" && show "$file" 3072 ;;
  esac
done

if [ -n "${SUPERAGENT_SETUP:-}" ] && [ "$(cat ../.setup 2>/dev/null)" != "$(printf %s "$SUPERAGENT_SETUP")" ]; then
  record setup
  if "$0" -ec "$SUPERAGENT_SETUP" >../setup.log 2>&1; then
    printf %s "$SUPERAGENT_SETUP" >../.setup
    record "setup done"
  else
    echo "exit $?"
    tail -c 2000 ../setup.log | tr -d '\036'
  fi
fi
exit 0
