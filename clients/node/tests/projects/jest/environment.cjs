const { TestEnvironment } = require("jest-environment-node");

module.exports = class extends TestEnvironment {
  handleTestEvent(event) {
    if (event.name === "test_started") this.global.announced = event.test.name;
  }
};
