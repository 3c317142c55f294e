//go:build !linux

package proxy

import "errors"

func startEpollLoop(*Server) (loop, error) { return nil, errors.New("it needs Linux") }
