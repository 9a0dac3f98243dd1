_shoal() {
  local line=${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line" # COMP_WORDS would split each KEY=VALUE
  [[ $line != *[[:space:]] ]] || words+=("")
  words=("${words[@]/#\~\//$HOME/}")
  COMPREPLY=()
  [[ ${words[-1]} != *=* ]] || return 0
  mapfile -t COMPREPLY < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)
  [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null || true
}
complete -o default -F _shoal shoal
