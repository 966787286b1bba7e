#!/bin/sh
# Installed by `git cdg init`. To take it out: git cdg init --remove
# A hook that was here before is in the folder beside this one, and runs first.
cdg_status=0
if [ -x "${0%/*}-before-cdg/${0##*/}" ]; then
	"${0%/*}-before-cdg/${0##*/}" "$@"
	cdg_status=$?
fi
if [ "${0##*/@HOOK@}" != "$0" ] && [ -r "${0%/*}/../cdg/git-hook" ]; then
	set -- @HOOK@ "$@"
	. "${0%/*}/../cdg/git-hook"
	shift
fi
# Not `exit`, so that lines which are added below still run.
cdg_end() { return "$cdg_status"; }
cdg_end
