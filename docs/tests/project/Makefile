all test:
	@echo done
