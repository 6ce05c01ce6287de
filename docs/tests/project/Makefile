all test:
	@echo done

serve:
	node server.js &
