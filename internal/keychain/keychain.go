// Package keychain reads a password from the macOS Keychain.
package keychain
