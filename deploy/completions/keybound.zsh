#compdef keybound

_keybound() {
  local -a candidates
  candidates=(${(f)"$(COMP_LINE="${words[1,CURRENT]}" keybound)"})
  compadd -a candidates || _files
}

if [[ $funcstack[1] == _keybound ]]; then _keybound; else compdef _keybound keybound; fi
