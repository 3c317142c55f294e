complete -o default -C keybound keybound
