#!/bin/bash
# Bash completion for topdownd: the flags of its help, or else file names.
_topdownd() {
  COMPREPLY=()
  [[ $2 == -* ]] || return 0
  local flags
  flags=$("${1/#\~/$HOME}" --help 2>/dev/null | sed -En 's/^  (-\w, ?)?(--[a-z.-]+).*/\2/p')
  mapfile -t COMPREPLY < <(compgen -W "$flags" -- "$2")
}
complete -o default -F _topdownd topdownd
