notify: cat >>notices.jsonl
