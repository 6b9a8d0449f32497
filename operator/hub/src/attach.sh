# shellcheck shell=sh
# shellcheck disable=SC2119,SC2120 # Git appends the arguments to the last line.
# The alias `git attach FILE...`. GitHub has no API for attachments, so they go on a branch of their own.
attach() {
  set -e
  [ $# -gt 0 ] || { echo "usage: git attach FILE..." >&2; exit 2; }
  branch=refs/heads/${SUPERAGENT_BRANCH%/*}/attachments
  tree=$(for file; do
    case $file in /*) ;; *) file=./${GIT_PREFIX:-}$file ;; esac
    [ "$(wc -c <"$file")" -le 10485760 ] || { echo "$file is missing, or over 10 MiB" >&2; exit 1; }
    printf '100644 blob %s\t%s\n' "$(git hash-object -w --no-filters "$file")" "$(printf %s "${file##*/}" | tr -c 'A-Za-z0-9._-' _)"
  done)
  [ -z "$(echo "$tree" | cut -f2 | sort | uniq -d)" ] || { echo "two files have one name; attach them apart" >&2; exit 1; }
  parent=$(git ls-remote origin "$branch" | cut -f1)
  [ -z "$parent" ] || git fetch --quiet origin "$branch"
  commit=$(git commit-tree ${parent:+-p "$parent"} -m "Attach files" "$(echo "$tree" | git mktree)")
  git push --quiet --no-verify origin "$commit:$branch"
  echo "$tree" | cut -f2 | while read -r name; do
    case $name in *.png | *.jpg | *.jpeg | *.gif | *.webp) printf '!' ;; esac
    echo "[$name](attachment:$commit/$name)"
  done
}
attach