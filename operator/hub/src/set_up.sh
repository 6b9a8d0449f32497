# shellcheck shell=sh
# Runs in the workspace whenever a daemon starts, so it must be harmless to repeat.
set -e
if [ ! -e ../.superagent ]; then
  echo "new volume"
  : >../.superagent
fi
[ -n "$SUPERAGENT_REMOTE" ] || exit 0
command -v git >/dev/null || { echo "the Worker's image has no git"; exit 1; }
if git rev-parse --quiet --verify HEAD >/dev/null 2>&1; then exit 0; fi
git -c init.defaultBranch=unborn init --quiet
git config remote.origin.url "$SUPERAGENT_REMOTE"
git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
# The replica that serves it may be restarted under it.
for wait in 1 3 0; do
  git fetch --quiet origin && break
  [ "$wait" != 0 ]
  sleep "$wait"
done
if git rev-parse --quiet --verify "origin/$SUPERAGENT_BRANCH" >/dev/null; then
  start=origin/$SUPERAGENT_BRANCH
  git remote set-head origin --auto >/dev/null || true
elif [ -n "$(git for-each-ref --count=1 refs/remotes)" ]; then
  start=origin/HEAD
  git remote set-head origin --auto >/dev/null
else
  git symbolic-ref HEAD "refs/heads/$SUPERAGENT_BRANCH"
  exit 0
fi
git checkout --quiet --no-track -B "$SUPERAGENT_BRANCH" "$start"
echo "cloned at $(git rev-parse --short HEAD)"
