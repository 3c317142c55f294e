complete -c keybound -a '(env COMP_LINE=(commandline -cp) keybound)'
