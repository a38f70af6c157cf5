"""Does the accuracy hold on slightly worse pictures?"""
