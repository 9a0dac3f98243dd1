_shoal() {
  local -a found=(${(f)"$(${words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -S '' -- ${(M)found:#*=}
  compadd -- ${found:#*=}
  compset -P '*='
  (( CURRENT == 2 )) || _files
}
compdef _shoal shoal
