#!/bin/bash
# Bash completion for topdownctl, which knows its own commands and options.
_topdownctl() {
  local -a words choices
  local line=${COMP_LINE:0:COMP_POINT} choice
  # COMP_WORDS is also split at = and :, which are common in URLs and options.
  # shellcheck disable=SC2162 # backslashes quote, as they do on the command line
  read -a words <<<"$line"
  [[ $line == *[^\\][[:space:]] ]] && words+=("")
  mapfile -t choices < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case ${choices[0]-} in
    :file) compopt -o default ;;
    :directory) compopt -o dirnames ;;
    :command) mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
    *) for choice in "${choices[@]}"; do
         printf -v choice %q "$choice"
         COMPREPLY+=("$choice")
       done ;;
  esac
}
complete -F _topdownctl topdownctl
