# shellcheck shell=sh
# `git take-checkout`: makes the working directory a copy of the owner's checkout, which it only reads.
set -e
checkout=$(git config superagent.checkout) || { echo "this machine shares no checkout of the repository"; exit 1; }
[ -z "$(git status --porcelain)" ] || { echo "commit or stash your own changes first"; exit 1; }
unset GIT_DIR GIT_WORK_TREE
git fetch --quiet "$checkout" HEAD
git merge-base --is-ancestor HEAD FETCH_HEAD 2>/dev/null || [ -z "$(git rev-list -1 --ignore-missing HEAD --not --remotes)" ] ||
  { echo "push your own commits first, or go to a new branch"; exit 1; }
git reset --quiet --hard FETCH_HEAD
git -C "$checkout" --no-optional-locks diff-index --patch --binary HEAD >"$TMPDIR/checkout.patch"
[ ! -s "$TMPDIR/checkout.patch" ] || git apply "$TMPDIR/checkout.patch"
git -C "$checkout" ls-files -z --others --exclude-standard | tar -C "$checkout" --null -T - -cf - | tar -xf -
git status --short --branch
