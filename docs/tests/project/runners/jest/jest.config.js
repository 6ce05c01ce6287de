module.exports = { testRunner: "nostray/jest" };
