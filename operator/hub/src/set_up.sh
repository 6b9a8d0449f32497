# shellcheck shell=sh
# Runs in the workspace whenever a daemon starts, so it must be harmless to repeat.
set -e
if [ ! -e ../.superagent ]; then
  echo "new volume"
  # Last, so that a pod that dies in mid-clone leaves the next one to say it.
  trap ': >../.superagent' EXIT
fi
[ -n "$SUPERAGENT_REMOTE" ] || exit 0
command -v git >/dev/null || { echo "git is not installed here"; exit 1; }
# No command is running yet, so any lock was left by one that died with its pod.
[ ! -d .git ] || find .git -path .git/objects -prune -o -name '*.lock' -type f -exec rm {} +
[ -d .git ] || git -c init.defaultBranch=unborn init --quiet
# On an Executor, the address changes whenever its daemon starts.
git config remote.origin.url "$SUPERAGENT_REMOTE"

export GIT_LFS_SKIP_SMUDGE=1
# Large files, and the submodules that are granted. What fails here leaves the rest of the clone usable.
complete_clone() {
  if git grep --quiet filter=lfs -- .gitattributes '*/.gitattributes'; then
    { git lfs install --local && git lfs pull; } >/dev/null 2>&1 ||
      echo "lacks: LFS files in $PWD, since git lfs is not installed or git lfs pull failed"
  fi
  git config --file .gitmodules --get-regexp '^submodule\..*\.path$' 2>/dev/null | while read -r key path; do
    name=$(git config --file .gitmodules "${key%.path}.url" | tr '[:upper:]:' '[:lower:]/' |
      sed -E "s,/$,,; s,\.git$,,; s,^\.\./([^/]+)$,${1%/*}/\1,; s,.*/([^/]+/[^/]+)$,\1,")
    case " $SUPERAGENT_READS " in
      *" $name "*)
        git config "${key%.path}.url" "superagent:$name.git"
        if git submodule --quiet update --init -- "$path" </dev/null; then
          (cd "./$path" && complete_clone "$name")
        else
          echo "lacks: the submodule $path, whose clone failed"
        fi
        ;;
      *) echo "lacks: the submodule $path, which is not granted; git submodule update --init gets a public one" ;;
    esac
  done
}
finish_clone() {
  [ ! -e .git/superagent-incomplete ] || { complete_clone "$SUPERAGENT_REPOSITORY" && rm .git/superagent-incomplete; } || true
}
if git rev-parse --quiet --verify HEAD >/dev/null 2>&1; then finish_clone && exit 0; fi

# An Executor's owner may share their own checkout, or the folder that it is in.
printf '%s\n' "${SUPERAGENT_READABLE:-}" | while read -r root; do
  for folder in "$root" "$root"/*; do
    if [ -n "$root" ] && [ -e "$folder/.git" ] && git -C "$folder" remote -v 2>/dev/null |
      sed 's/ (.*//; s,/$,,; s/\.git$//; s/$/ /; y,:,/,' | grep -qiF "/$SUPERAGENT_REPOSITORY "; then
      git config superagent.checkout "$folder"
      echo "checkout: $folder"
      exit 0
    fi
  done
done

# The operator or the forge may be restarting. Only a refusal is final.
persist() {
  for pause in 1 1 2 4 8 15 30 0; do
    said=$("$@" 2>&1) && return
    case $pause:$said in 0:* | *"returned error: 40"* | *"not found"* | *"Cannot determine"*) break ;; esac
    sleep "$pause"
  done
  echo "$said"
  return 1
}

git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
persist git fetch --quiet --filter="$SUPERAGENT_FILTER" origin
if [ -z "$(git for-each-ref --count=1 refs/remotes)" ]; then
  git symbolic-ref HEAD "refs/heads/$SUPERAGENT_BRANCH"
  exit 0
fi
persist git remote set-head origin --auto
start=origin/$SUPERAGENT_BRANCH
git rev-parse --quiet --verify "$start" >/dev/null || start=origin/HEAD
# A checkout that is tried again finds its own files, but nothing else may be overwritten.
force=--force
[ "$(ls -A)" = .git ] || force=--no-force
: >.git/superagent-incomplete
persist git checkout --quiet "$force" --no-track -B "$SUPERAGENT_BRANCH" "$start"
finish_clone
echo "cloned at $(git rev-parse --short HEAD)"
