//go:build !amd64 && !arm64

package sandbox

import "errors"

func filterSystemCalls() error { return errors.New("there is a filter only for x86-64 and arm64") }
