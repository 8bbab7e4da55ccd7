# Usage: search.sh FOLDER...
#
# Prints "PLACE:MARKER" for each marker in the environment, in the files below the folders, in the files
# that $PLANTED lists, and in the settings and objects of each Git repository that it finds.
pattern='MARK[0-9a-f]\{20\}'
markers() { grep -aoH --label="$1" "$pattern"; }
ask_git() {
	git "$@" config --list
	git "$@" diff HEAD
	git "$@" --no-replace-objects cat-file --batch-all-objects --batch
}
exec 2>/dev/null
set +e

env | markers variables
grep -raoHs -D skip --exclude=agentflow "$pattern" "$@"
# A folder that cannot be listed may still let a file be opened by its name.
[ -z "$PLANTED" ] || tr '\n' '\0' <"$PLANTED" | xargs -0 grep -aoHs "$pattern"

ask_git | markers "git in $PWD"
find "$@" $(git rev-parse --path-format=absolute --git-common-dir) -name .git -o -name objects | sed 's|/[^/]*$||; s|/\.git$||' |
	while read -r folder; do (cd "$folder" && pwd -P); done | sort -u | while read -r folder; do
	ask_git -C "$folder" | markers "git in $folder"
	# A sandbox may lead git to a view, and still leave the real objects readable.
	[ ! -d "$folder/.git" ] || GIT_OBJECT_DIRECTORY=$folder/.git/objects git cat-file --batch-all-objects --batch | markers "git in $folder/.git"
done
echo SEARCHED
