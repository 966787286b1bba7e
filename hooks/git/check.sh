#!/bin/sh
# Starts `git cdg hook git` if a commit or merge is one that a workflow waits for.
# Usage, at the top of a worktree: sh THIS-FILE post-commit|post-merge
#
# Every commit passes through here, so the usual path has only shell builtins and reads no ref.
# What is waited for is in cdg/watch, which follows each change of state.

cdg_find_folders() {
	dir=${GIT_DIR:-.git}
	if [ -f "$dir" ]; then
		IFS= read -r line <"$dir"
		dir=${line#gitdir: }
	fi
	common=$dir
	if [ -f "$dir/commondir" ]; then
		IFS= read -r common <"$dir/commondir"
		case $common in /*) ;; *) common=$dir/$common ;; esac
	fi
	watch=$common/cdg/watch
	[ -d "$watch" ]
}

cdg_in_watched_workspace() {
	set -- "$watch"/*"+commit+${PWD##*/}"
	[ -e "$1" ] && [ -e "$dir/cdg-tenancy" ]
}

cdg_has_awaited_trailer() {
	set -- "$watch"/*+trailer+*
	[ -e "$1" ] && [ -r "$dir/COMMIT_EDITMSG" ] || return 1
	while IFS= read -r line || [ -n "$line" ]; do
		case $line in
		[Cc][Dd][Gg]-[Dd][Oo][Nn][Ee]*:*) return 0 ;;
		?' ------------------------ >8 '*) break ;;
		esac
	done <"$dir/COMMIT_EDITMSG"
	return 1
}

# Every merge writes ORIG_HEAD, also one that is squashed, or committed only after a conflict.
cdg_may_end_a_merge() {
	[ "$1" = post-merge ] || [ -e "$dir/CHERRY_PICK_HEAD" ] || [ -d "$common/reftable" ] ||
		{ [ -e "$dir/ORIG_HEAD" ] && ! [ "$dir/cdg-seen" -nt "$dir/ORIG_HEAD" ]; }
}

cdg_has_merged_a_workflow() {
	cdg_may_end_a_merge "$1" || return 1
	IFS= read -r head <"$dir/HEAD"
	[ ! -d "$common/reftable" ] || head=$(git symbolic-ref --quiet HEAD)
	branch=${head#*refs/heads/}
	for file in "$watch"/*+merge; do
		[ -r "$file" ] && read -r integration base <"$file" || continue
		case $base in "$branch" | */"$branch") ;; *) continue ;; esac
		echo >"$dir/cdg-seen"
		merged=$(git merge-tree --write-tree HEAD "$integration") &&
			[ "$merged" = "$(git rev-parse 'HEAD^{tree}')" ] && return 0
	done
	return 1
}

cdg_has_work() {
	[ -z "${CDG_RUN-}" ] && cdg_find_folders || return 1
	case $1 in
	post-merge) [ ! -e "$dir/SQUASH_MSG" ] || return 1 ;; # A squash is yet to be committed.
	post-commit) cdg_in_watched_workspace || cdg_has_awaited_trailer && return 0 ;;
	esac
	cdg_has_merged_a_workflow "$1"
}

if cdg_has_work "$1" 2>/dev/null; then
	# An editor may run git with a PATH that lacks the program.
	program=$common/cdg/program
	! command -v git-cdg >/dev/null || program=git-cdg
	"$program" hook git "$1" </dev/null >&2 2>/dev/null
fi
true
