//go:build !integration && !stress

package testenv

const fastTier = true
