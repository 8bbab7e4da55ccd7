package modeltest

// catalogue lists two models in the shape that Copilot asks GitHub for. Codex
// reads "models", and keeps its built-in list when that is empty.
func catalogue() object {
	return object{"object": "list", "models": []object{}, "data": []object{listed("gpt-5-mini", true), listed("gpt-5.4", false)}}
}

func listed(id string, isDefault bool) object {
	return object{
		"id": id, "name": id, "object": "model", "vendor": "test", "version": "1",
		"model_picker_enabled": true, "is_chat_default": isDefault, "preview": false,
		"policy":              object{"state": "enabled", "terms": ""},
		"supported_endpoints": []string{"/chat/completions"},
		"capabilities": object{
			"type": "chat", "family": id, "object": "model_capabilities", "tokenizer": "o200k_base",
			"supports": object{"streaming": true, "tool_calls": true},
			"limits":   object{"max_context_window_tokens": 128000, "max_prompt_tokens": 128000, "max_output_tokens": 16000},
		},
	}
}

// copilotUser is GitHub's description of the account behind a token. Its
// endpoint cannot be resolved, so a client that follows it, and not the base
// URL it was given, fails.
func copilotUser() object {
	return object{
		"login": "test", "copilot_plan": "business", "chat_enabled": true, "cli_enabled": true, "is_mcp_enabled": true,
		"endpoints": object{"api": "https://copilot.invalid"},
	}
}
