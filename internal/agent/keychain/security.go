package keychain

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
)

// security exits with the low byte of an OSStatus. Its output is described by
// apple-oss-distributions/Security, SecurityTool/macOS/keychain_find.c.
const (
	statusInteractionRequired   = 29  // errSecInteractionRequired, -25315
	statusInteractionNotAllowed = 36  // errSecInteractionNotAllowed, -25308
	statusItemNotFound          = 44  // errSecItemNotFound, -25300
	statusAuthFailed            = 51  // errSecAuthFailed, -25293
	statusUserCanceled          = 128 // errSecUserCanceled, -128
)

// maxOutput has room for a password of 1 MiB in hexadecimal, and a line break.
const maxOutput = 2<<20 + 1

func (i *Item) readModified(ctx context.Context) (time.Time, error) {
	out, err := i.run(ctx, i.keychain.attributesTimeout)
	return parseModified(out), err
}

func (i *Item) readPassword(ctx context.Context) ([]byte, error) {
	out, err := i.run(ctx, i.keychain.passwordTimeout, "-w")
	if err != nil {
		return nil, err
	}
	return parsePassword(out), nil
}

// parseModified returns the modification time in a list of attributes, or zero.
func parseModified(attributes []byte) time.Time {
	match := regexp.MustCompile(`(?m)^ *"mdat"<timedate>=\w+ +"(\d{14})Z`).FindSubmatch(attributes)
	if match == nil {
		return time.Time{}
	}
	modified, _ := time.Parse("20060102150405", string(match[1])) // An error gives zero.
	return modified
}

// parsePassword decodes the output of -w. security prints a password in hexadecimal, with no
// prefix, if any byte of it is not printable ASCII. A password that is itself such a hexadecimal
// string would be decoded by mistake, but no agent's login looks like that.
func parsePassword(out []byte) []byte {
	out = bytes.TrimSuffix(out, []byte("\n"))
	decoded, err := hex.AppendDecode(nil, out)
	if err == nil && slices.ContainsFunc(decoded, func(b byte) bool { return b < ' ' || b > '~' }) {
		return decoded
	}
	return out
}

// run returns the output of find-generic-password for the item.
func (i *Item) run(ctx context.Context, within time.Duration, flags ...string) ([]byte, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var out []byte
	err := hosttool.Command{
		Path: i.keychain.program, Args: append([]string{"find-generic-password", "-s", i.Service, "-a", i.Account}, flags...),
		Dir: "/", Env: []string{"HOME=" + i.keychain.home}, Timeout: within,
	}.Stream(running, func(r io.Reader) (err error) {
		out, err = io.ReadAll(io.LimitReader(r, maxOutput+1))
		if len(out) > maxOutput {
			stop()
		}
		return err
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(out) > maxOutput:
		return nil, finding.Finding{
			Code: finding.LoginInvalid, Problem: i.String() + " is larger than 1 MiB",
			Next: "delete the item in Keychain Access, and sign in again",
		}
	case err != nil:
		return nil, i.explain(err, within)
	}
	return out, nil
}

// String names the item for a message.
func (i *Item) String() string {
	return fmt.Sprintf("the Keychain item %q of account %q", i.Service, i.Account)
}

// explain turns a failed run into a finding. It quotes nothing that security printed.
func (i *Item) explain(err error, within time.Duration) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return finding.Finding{
			Code: finding.KeychainTimeout, Problem: fmt.Sprintf("macOS gave no answer about %s within %v", i, within),
			Next: "run the command again, and answer the prompt on this Mac's screen",
		}
	}
	switch hosttool.Status(err) {
	case statusItemNotFound:
		return ErrNotFound
	case statusInteractionNotAllowed, statusInteractionRequired:
		return finding.Finding{
			Code: finding.KeychainLocked, Problem: fmt.Sprintf("%s is locked, and macOS cannot show a prompt in this session", i),
			Next: "run `security unlock-keychain`, or run the command once at this Mac's screen and choose Always Allow",
		}
	case statusUserCanceled, statusAuthFailed:
		return finding.Finding{
			Code: finding.KeychainDenied, Problem: fmt.Sprintf("access to %s was denied", i),
			Next: "run the command again, and allow `security` to read the item when macOS asks",
		}
	}
	if failed, ok := errors.AsType[*hosttool.Error](err); ok {
		err = failed.Err
	}
	return finding.Finding{
		Code: finding.KeychainFailed, Problem: fmt.Sprintf("%s could not read %s: %v", i.keychain.program, i, err),
		Next: "check that the item opens in Keychain Access, and run agentflow outside any other sandbox",
	}
}

// prompted reports whether err ended a prompt that a person may have seen.
func prompted(err error) bool {
	return finding.Has(err, finding.KeychainDenied) || finding.Has(err, finding.KeychainTimeout)
}
