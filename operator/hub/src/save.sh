# shellcheck shell=sh
# Prints everything in the working directory that was never pushed, as patches for `git apply`.
# It fails rather than leave something out, and the volume is then kept.
set -e
[ -n "$(ls -A)" ] || exit 0
command -v git >/dev/null || { echo "the image has no git"; exit 1; }
[ -e .git ] || git -c init.defaultBranch=unborn init --quiet
[ "$(git worktree list --porcelain | grep -c '^worktree ')" = 1 ] || { echo "it has other git worktrees"; exit 1; }

# show TITLE COMMIT TREE: the change to TREE from the nearest commit below COMMIT that was pushed.
show() {
  base=$(git hash-object -t tree /dev/null)
  if [ -n "$2" ]; then
    unpushed=$(git rev-list --first-parent --count "$2" --not --remotes)
    base=$(git rev-parse --quiet --verify "$2~$unpushed" || echo "$base")
  fi
  git diff-tree --quiet "$base" "$3" && return
  if git diff-tree --patch "$base" "$3" | grep -q '^+oid sha256:'; then
    echo "it has LFS files that were not pushed"
    exit 1
  fi
  echo "# $1, against $base"
  git diff-tree --patch --binary "$base" "$3"
}

UNPUSHED='git status --porcelain && git rev-list --all --not --remotes --tags'
head=$(git rev-parse --quiet --verify HEAD || true)
export GIT_INDEX_FILE=.git/superagent-index
rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock"
[ -z "$head" ] || git read-tree "$head"
git -c core.safecrlf=false -c advice.addEmbeddedRepo=false add --all
git -c core.quotePath=false ls-files --stage | grep '^160000' | cut -f 2 | while read -r nested; do
  # A submodule's .git is a file.
  if [ -f "$nested/.git" ] && unpushed=$(
    unset GIT_INDEX_FILE
    cd "./$nested" && eval "$UNPUSHED" && git submodule --quiet foreach --recursive "$UNPUSHED"
  ) && [ -z "$unpushed" ]; then continue; fi
  [ ! -e "$nested/.git" ] || { echo "$nested is a repository of its own"; exit 1; }
done
show "The working directory" "$head" "$(git write-tree)"
git for-each-ref --format='%(objectname) %(refname:short)' refs/heads | while read -r commit branch; do
  [ "$commit" = "$head" ] || show "Branch $branch" "$commit" "$commit"
done
git stash list --format='%H %gd' | while read -r commit stash; do
  show "$stash" "$commit" "$commit"
  if untracked=$(git rev-parse --quiet --verify "$commit^3"); then show "Untracked files of $stash" "" "$untracked"; fi
done
