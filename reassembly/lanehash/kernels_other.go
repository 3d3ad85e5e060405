//go:build !amd64

package lanehash

func kernels() []kernel { return nil }
