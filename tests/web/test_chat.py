async def test_a_reply_is_streamed(bridge, model):
    model.script("[happy]こんにちは！")
    assert await bridge.say("こんにちは") == "[happy]こんにちは！"
