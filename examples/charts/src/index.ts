import { BaseAgent, type AgentInput, type Context } from "dormer";
import { CHART_SCRIPT } from "./chart-script.js";

export default class Charts extends BaseAgent {
  async onMessage(ctx: Context, { attachments: [upload] }: AgentInput) {
    if (!upload) {
      await ctx.sendMessage("Attach a CSV file with a header, and rows such as: tea,12");
      return;
    }
    const box = await ctx.sandboxes.open("work");
    await box.writeFile("data.csv", await ctx.files.read(upload));

    const { exitCode, stdout } = await box.exec(["awk", CHART_SCRIPT, "data.csv"]);
    if (exitCode !== 0) {
      await ctx.sendMessage(`I could not chart ${upload.name}. ${stdout.trim()}`);
      return;
    }
    const chart = await ctx.files.write("chart.svg", await box.readFile("chart.svg"));
    const reply = await ctx.sendMessage(`Here are the totals in ${upload.name}.`);
    await reply.attach(chart);
  }
}
